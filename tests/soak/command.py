"""Runs seeded random cases of every function, bit for bit against the reference and NumPy's stable sort.

It fails on a mismatch, on a write to an input or around `out`, on too few cases of any strategy or fallback,
and on growth in host or GPU memory.
"""

import argparse
import itertools
import os
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytopk
from soak import coverage, gauges, holders
from soak.shifts import run_apart, run_shift


def _parse():
    parser = argparse.ArgumentParser("python tests/soak", description=__doc__)
    parser.add_argument("device", choices=holders.SHARES)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0, help="the first case's number, which is its seed")
    parser.add_argument("--least", type=int, help="cases of each strategy and fallback; by default 1 in 200")
    parser.add_argument("--workers", type=int, default=pytopk.get_num_threads(), help="processes at a time")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="give up after this time")
    parser.add_argument("--replay", type=int, nargs="+", metavar="CASE", help="run each of these alone")
    return parser.parse_args()


def _deal(by_library, device, workers):
    """Pairs of a library and case numbers. Given workers enough, each gets one, of about equal time."""
    costs = {name: len(numbers) * holders.SHARES[device][name].cost for name, numbers in by_library.items()}
    counts = dict.fromkeys(costs, 1)
    for _ in range(workers - len(counts)):
        counts[max(counts, key=lambda name: costs[name] / counts[name])] += 1
    return [(name, by_library[name][turn::count]) for name, count in counts.items() for turn in range(count)]


def _print_shift(outcome):
    passed = outcome.tally["library", outcome.library]
    growth = ", ".join(f"{growth:+} {gauge}" for gauge, growth in outcome.growth.items())
    counts = f"{passed} cases pass and {len(outcome.failures)} fail"
    print(f"{outcome.library}: {counts} in {outcome.seconds:.1f} s; {growth}", flush=True)


def _print_tally(tally):
    for heading, marks in itertools.groupby(sorted(tally), key=lambda mark: mark[0]):
        print(f"By {heading}: " + ", ".join(f"{name} {tally[heading, name]}" for _, name in marks))


def _soak(options):
    """Returns what is wrong."""
    device, by_library, start = options.device, {}, time.time()
    for number in range(options.first, options.first + options.cases):
        by_library.setdefault(holders.library_of(number, device), []).append(number)
    problems, tally = [], Counter()
    os.environ.update(gauges.ENVIRONMENT)
    with ThreadPoolExecutor(options.workers) as pool:
        shifts = [
            pool.submit(run_apart, name, device, numbers, start + options.seconds)
            for name, numbers in _deal(by_library, device, options.workers)
        ]
        for outcome in (shift.result() for shift in as_completed(shifts)):
            _print_shift(outcome)
            problems += outcome.failures + outcome.leaks()
            tally.update(outcome.tally)
    _print_tally(tally)
    passed = sum(tally["library", name] for name in by_library)
    print(f"{passed} of {options.cases} cases pass on {device} in {time.time() - start:.0f} s")
    if passed < options.cases:
        problems.append(f"To run a case alone: python tests/soak {device} --replay CASE")
    return problems + coverage.gaps(
        tally, device, options.cases // 200 if options.least is None else options.least
    )


def _replay(numbers, device):
    outcomes = [run_shift(holders.library_of(number, device), device, [number]) for number in numbers]
    print(f"{sum(not outcome.failures for outcome in outcomes)} of {len(numbers)} cases pass on {device}")
    return [failure for outcome in outcomes for failure in outcome.failures]


def main():
    options = _parse()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX would take most of the GPU
    problems = _replay(options.replay, options.device) if options.replay else _soak(options)
    if problems:
        sys.exit("\n".join(["FAILED", *problems]))
