"""Times the selection family beside the usual PyTorch and NumPy ways, and beside a yardstick for each."""

import argparse
import math

import torch
from failures import FailureLog, WrongResult
from family.benches import CpuBench, GpuBench
from family.jobs import listed_jobs
from report import print_table, save_csv


def essence(job, result):
    tensors = tuple(map(torch.as_tensor, result)) if isinstance(result, tuple) else torch.as_tensor(result)
    return job.essence(job.x, tensors)


def measure(bench, job):
    bench.hold(job)
    ours = bench.bind(job.function, takes_numpy=True)
    answer = essence(job, ours())
    times = {}
    for name, way in job.ways.items():
        takes_numpy = "np." in name
        if takes_numpy and not bench.has_numpy:
            continue
        call = bench.bind(way, takes_numpy)
        if not job.agree(essence(job, call()), answer):
            raise WrongResult(f"pytopk and {name} differ")
        times[name] = bench.time(call)
    if job.run_yardstick:
        yardstick = bench.bind(job.run_yardstick, takes_numpy=True)
        yardstick()
    yardstick_time = bench.time(yardstick) if job.run_yardstick else bench.time_read()
    best = min(times, key=times.get)
    return bench.time(ours), best, times[best], yardstick_time


def line_of(bench, job, log):
    try:
        ours, way, theirs, yardstick = measure(bench, job)
    except Exception as error:
        log.report_failure(job.function.__name__, job.case, repr(error))
        ours, way, theirs, yardstick = math.nan, "", math.nan, math.nan
    return {
        "case": job.case,
        "pytopk_us": ours,
        "usual_way": way,
        "usual_us": theirs,
        "speedup": theirs / ours,
        "yardstick": job.yardstick,
        "times_yardstick": ours / yardstick,
    }


def main():
    items = list(listed_jobs("cpu"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--items", nargs="+", choices=items, default=items)
    parser.add_argument("--threads", type=int, default=1, help="of the CPU, for pytopk and PyTorch")
    parser.add_argument("--csv", help="also save the results in this file")
    arguments = parser.parse_args()

    bench = CpuBench(arguments.threads) if arguments.device == "cpu" else GpuBench()
    jobs, log = listed_jobs(arguments.device), FailureLog()
    measured = (
        {"item": item, **line_of(bench, make(), log)} for item in arguments.items for make in jobs[item]
    )
    lines = print_table(bench.title, measured)
    if arguments.csv:
        save_csv(arguments.csv, lines)
    log.exit_if_failed()


if __name__ == "__main__":
    main()
