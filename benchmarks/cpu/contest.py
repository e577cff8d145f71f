"""Checks and times pytopk, a plain read and the peers on one case. All times are wall times in µs."""

import functools
import math
import statistics
import time
import timeit

import numpy as np
import torch
from failures import FailureLog, WrongResult
from report import is_time, ratios

import pytopk
from cpu.peers import PEERS
from cpu.workload import HostWorkload

# A repeat makes enough calls to last this long, which hides the clock's own cost.
SHORTEST_REPEAT_US = 500
BUDGET_US = 30_000
FEWEST_REPEATS, MOST_REPEATS = 3, 9
# A peer whose first call is this many times the best one's cannot win, so that call stands as its time...
HOPELESS_RATIO = 4
# ...unless it is so short that start-up costs could explain it.
START_UP_US = 5_000
# A longer first call has little noise, and stands as anyone's time.
LONGEST_REPEATED_US = 150_000


def median_time(call):
    timer = timeit.Timer(call)
    estimate = timer.timeit(1) * 1e6
    calls = math.ceil(SHORTEST_REPEAT_US / estimate)
    repeats = min(MOST_REPEATS, max(FEWEST_REPEATS, int(BUDGET_US / (calls * estimate))))
    return statistics.median(timer.repeat(repeats, calls)) * 1e6 / calls


def read_time(storage):
    """The floor for anything that looks at every item. Gaps count, as they share the items' cache lines."""
    words = storage[: storage.size // 8 * 8]
    return min(median_time(words.view(dtype).max) for dtype in (np.uint8, np.int32, np.int64))


def speedups(lines):
    return [speedup for _, speedup in ratios(lines, "best_peer_us", "pytopk_us")]


def without_peer_times(line):
    return {column: value for column, value in line.items() if column.removesuffix("_us") not in PEERS}


class HostContest(FailureLog):
    """A contender that raises or is wrong gets NaN for a time."""

    def __init__(self, peers, time_two_threads):
        super().__init__()
        # Not only as a peer: its idle workers would spin through others' timings after each check.
        torch.set_num_threads(1)
        self._peers = peers
        self._time_two_threads = time_two_threads

    def _first_call_time(self, name, call, workload, stable):
        try:
            start = time.perf_counter()
            result = call()
            elapsed = (time.perf_counter() - start) * 1e6
            if not workload.accepts(result, stable=stable):
                raise WrongResult
        except Exception as error:
            self.report_failure(name, workload.case, repr(error))
            return math.nan
        return elapsed

    def _pytopk_time(self, workload, threads):
        pytopk.set_num_threads(threads)
        call = functools.partial(pytopk.topk, workload.input, workload.case.k, workload.case.axis)
        first = self._first_call_time(f"pytopk with threads={threads}", call, workload, stable=True)
        return median_time(call) if first <= LONGEST_REPEATED_US else first

    def _peer_times(self, workload):
        calls = {name: call for name in self._peers if (call := PEERS[name](workload))}
        times = {
            name: self._first_call_time(name, call, workload, stable=False) for name, call in calls.items()
        }
        best = min(filter(is_time, times.values()), default=math.inf)
        limit = min(max(HOPELESS_RATIO * best, START_UP_US), LONGEST_REPEATED_US)
        return times | {name: median_time(calls[name]) for name in calls if times[name] <= limit}

    def measure(self, case):
        workload = HostWorkload(case)
        ours = self._pytopk_time(workload, threads=1)
        columns = {
            "strategy": pytopk.explain(workload.input, case.k, case.axis).strategy,
            "pytopk_us": ours,
            "read_us": read_time(workload.storage),
        }
        times = self._peer_times(workload)
        best = min((name for name in times if is_time(times[name])), key=times.get, default=None)
        columns |= {
            "best_peer": best or "",
            "best_peer_us": times.get(best),
            "speedup": times[best] / ours if best else None,
        }
        if self._time_two_threads:
            columns["two_thread_gain"] = ours / self._pytopk_time(workload, threads=2)
        return columns | {f"{name}_us": times.get(name) for name in self._peers}
