"""Times every public function through every array library, beside that library's usual way."""

import argparse
import os
import statistics
from functools import partial

import torch
from failures import FailureLog, WrongResult
from family.benches import CpuBench
from libraries import holders
from libraries.calls import Size, listed_calls
from report import print_table

SMALL = Size(3, 389, 7)
SIZES = {"cpu": [SMALL, Size(53, 30_011, 37)], "cuda": [SMALL, Size(211, 70_001, 37)]}
# The calls take turns, since a machine's pace drifts by more than small calls differ. Long ones need not.
TURNS, LONG_US = 5, 1000


def tensors(result):
    parts = result if isinstance(result, tuple) else [result]
    return [torch.from_dlpack(part).cpu().double() for part in parts]


def measure(wall_time, library, call):
    arrays = holders.each_array(library.place, tuple(call.arrays))
    options = {"device": library.device} if library.device else {}
    way = getattr(library.ways, call.way)
    ours = partial(call.function, *arrays, call.count, **options)
    usual = partial(library.prepare(lambda *arrays: way(*arrays, call.count, *call.hints)), *arrays)
    # Some usual ways give no indices.
    if not all(map(torch.equal, tensors(ours()), tensors(usual()))):
        raise WrongResult("pytopk and the usual way differ")
    turns = []
    while len(turns) < TURNS and not (turns and max(turns[0]) > LONG_US):
        turns.append([wall_time(each, library.wait) for each in (ours, usual)])
    return map(statistics.median, zip(*turns, strict=True))


def line_of(wall_time, libraries, function, call, log):
    line = {"Function": f"`{function}`"} | dict.fromkeys(libraries, "")
    for name, library in libraries.items():
        if call.only_for not in (None, name) or (library.device and not call.takes_device):
            continue
        try:
            times = measure(wall_time, library, call)
            line[name] = " / ".join(f"{time:.{1 if time < 10 else 0}f}" for time in times)
        except Exception as error:
            log.report_failure(function, name, repr(error))
            line[name] = "failed"
    return line


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=SIZES)
    device, log = parser.parse_args().device, FailureLog()

    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # JAX shares the GPU with the others
    if device == "cpu":
        wall_time, libraries = CpuBench(threads=1).wall_time, holders.on_cpu()
    else:
        import timing  # needs CuPy

        wall_time, libraries = partial(timing.wall_time, calls=20), holders.on_cuda()
    for size in SIZES[device]:
        lines = (line_of(wall_time, libraries, *named, log) for named in listed_calls(size).items())
        print_table("{} x {}, k={}:".format(*size), lines)
    log.exit_if_failed()


if __name__ == "__main__":
    main()
