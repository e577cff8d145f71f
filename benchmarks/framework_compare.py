"""Times topk under autograd, vmap and the compilers, beside torch.topk and jax.lax.top_k under the same."""

import argparse
import math
import os
import statistics
from functools import partial

import numpy as np
from failures import FailureLog, WrongResult
from family.benches import CpuBench, GpuBench
from family.transforms import TRANSFORMS
from report import print_table, save_csv

import pytopk

CASES = [(4, 32, 2), (8, 256, 8), (64, 256, 8), (4096, 256, 8), (64, 131_072, 50)]  # rows, n, k
TURNS = 5  # the calls take turns, since a machine's pace drifts by more than small calls differ


def distinct_rows(rows, n):
    """With no ties, every top-k gives the same indices and gradients."""
    return np.random.default_rng(0).permuted(np.tile(np.arange(n, dtype=np.float32), (rows, 1)), axis=1)


def with_k(select, k):
    """A plain tuple spares all alike the frameworks' handling of a named one."""
    return lambda x: tuple(select(x, k))


def measure(bench, device, item, rows, n, k):
    transform = TRANSFORMS[item]
    framework = transform.load()
    x = framework.place(distinct_rows(rows, n), device)
    selects = {"pytopk_us": pytopk.topk, "framework_us": framework.topk}
    calls = {name: partial(transform.apply(with_k(each, k)), x) for name, each in selects.items()}
    for ours, theirs in zip(calls["pytopk_us"](), calls["framework_us"](), strict=True):
        if not np.array_equal(framework.fetch(ours), framework.fetch(theirs)):
            raise WrongResult("pytopk and the framework differ")
    turns = [
        {name: bench.wall_time(call, framework.wait) for name, call in calls.items()} for _ in range(TURNS)
    ]
    return {name: statistics.median(turn[name] for turn in turns) for name in calls}


def line_of(bench, device, item, sizes, log):
    case = "{} x {}, k={}".format(*sizes)
    line = {"item": item, "case": case, "pytopk_us": math.nan, "framework_us": math.nan}
    try:
        line |= measure(bench, device, item, *sizes)
    except Exception as error:
        log.report_failure(item, case, repr(error))
    return line | {"speedup": line["framework_us"] / line["pytopk_us"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--items", nargs="+", choices=TRANSFORMS, default=TRANSFORMS)
    parser.add_argument("--csv", help="also save the results in this file")
    arguments = parser.parse_args()

    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # JAX shares the GPU with PyTorch
    device, log = arguments.device, FailureLog()
    bench = CpuBench(threads=1) if device == "cpu" else GpuBench()
    measured = (line_of(bench, device, item, sizes, log) for item in arguments.items for sizes in CASES)
    lines = print_table(f"Wall time of a call on {bench.name}", measured)
    if arguments.csv:
        save_csv(arguments.csv, lines)
    log.exit_if_failed()


if __name__ == "__main__":
    main()
