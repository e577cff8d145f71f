"""Times pytopk beside a plain read, torch.topk, jax.lax.top_k, CUB and DeepSelect, on cases.csv."""

import argparse
import functools
import statistics
import sys

import cupy
import numpy as np
import torch
from cases import Case, Workload, listed_cases
from contenders import Contest, load_jax
from peers.catalog import BUILD_COMMAND, COMPILED_PEERS, unbuilt_libraries
from peers.worker import PeerWorker
from report import is_time, print_table, ratios, save_csv
from timing import GpuTimer, wall_time

import pytopk

PEERS = ["read", "torch", "jax", *COMPILED_PEERS]
EAGER_CASES = [Case(128, 256, 8), Case(1, 131072, 50)]
REPEATS = 7

make_workload = functools.partial(Workload, most_bytes=2**30, most_copies=64)


def exit_if_unbuilt(peers, cases):
    if unbuilt := [peer for peer in peers if peer in COMPILED_PEERS and unbuilt_libraries(peer, cases)]:
        sys.exit(f"Not built: {', '.join(unbuilt)}. Run `{BUILD_COMMAND}`, or choose others with --peers.")


def best_of_two_passes(contest, workload, names):
    """Whoever comes first after a much larger case can be a sixth slower. A failure in either pass stays."""
    first, second = (contest.measure(workload, names) for _ in range(2))
    columns = [f"{name}_us" for name in names]
    return first | {column: float(np.minimum(first[column], second[column])) for column in columns}


def listed_lines(contest, peers, listed):
    worker = PeerWorker(make_workload, REPEATS, contest.report_failure)
    compiled = [peer for peer in peers if peer in COMPILED_PEERS]
    imported = [peer for peer in peers if peer not in COMPILED_PEERS]
    for job, case in listed:
        times = best_of_two_passes(contest, make_workload(case), ["pytopk", "unsorted", *imported])
        torch.cuda.empty_cache()  # leaves room for JAX and the worker
        for peer in compiled:
            times |= worker.measure(peer, case)
        sorted_times = [times[f"{peer}_us"] for peer in peers if peer != "read"]
        best = min(filter(is_time, sorted_times), default=None)
        yield {"job": job, **case.columns("dtype", "data"), **times, "best_sorted_us": best}


def summary_lines(lines, peers):
    pairs = [(f"{peer}_us", "pytopk_us") for peer in peers]
    pairs += [(f"{peer}_any_order_us", "unsorted_us") for peer in peers if peer in COMPILED_PEERS]
    for theirs, ours in [*pairs, ("best_sorted_us", "pytopk_us")]:
        if leads := [ratio for _, ratio in ratios(lines, theirs, ours)]:
            yield {
                "ratio": f"{theirs} / {ours}",
                "cases": len(leads),
                "geometric_mean": statistics.geometric_mean(leads),
                "pytopk_behind": sum(lead < 1 for lead in leads),
            }


def eager_lines(peers):
    def wait_for_gpu(_):
        torch.cuda.synchronize()

    for case in EAGER_CASES:
        x = case.generate()
        host = x.cpu().numpy()
        calls = [
            ("pytopk.topk", "PyTorch", pytopk.topk, x, wait_for_gpu),
            ("pytopk.topk", "CuPy", pytopk.topk, cupy.asarray(host), wait_for_gpu),
            ("pytopk.topk", "NumPy, on the CPU", pytopk.topk, host, wait_for_gpu),
            (
                "pytopk.topk",
                "NumPy, on the GPU",
                functools.partial(pytopk.topk, device="cuda"),
                host,
                wait_for_gpu,
            ),
        ]
        if "torch" in peers:
            calls.append(("torch.topk", "PyTorch", torch.topk, x, wait_for_gpu))
        if "jax" in peers:
            jax = load_jax()
            for name, function in [("pytopk.topk", pytopk.topk), ("jax.lax.top_k", jax.lax.top_k)]:
                calls.append((name, "JAX", function, jax.device_put(host), jax.block_until_ready))
        for name, library, function, array, wait in calls:
            elapsed = wall_time(functools.partial(function, array, case.k), wait, calls=200)
            yield {**case.columns(), "function": name, "array": library, "wall_us": elapsed}


def main():
    jobs = [*dict.fromkeys(job for job, _ in listed_cases()), "eager"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=jobs)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--csv", help="also save the results in this file")
    arguments = parser.parse_args()

    listed = [(job, case) for job, case in listed_cases() if job in arguments.jobs]
    exit_if_unbuilt(arguments.peers, [case for _, case in listed])
    contest = Contest(GpuTimer(REPEATS))
    title = f"GPU time of a call on {contest.timer.gpu.name}"
    lines = print_table(title, listed_lines(contest, arguments.peers, listed))
    if lines:
        print_table("Peers' times over pytopk's", summary_lines(lines, arguments.peers))
    if "eager" in arguments.jobs:
        lines += print_table("Wall time of an eager call", eager_lines(arguments.peers))
    if arguments.csv:
        save_csv(arguments.csv, lines, gpu=contest.timer.gpu.name)
    contest.exit_if_failed()


if __name__ == "__main__":
    main()
