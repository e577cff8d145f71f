"""The device that the examples run on, and how they time pytopk beside the usual ways."""

import statistics
import time
from collections.abc import Callable, Mapping

import torch

import pytopk

DEVICE = "cuda" if torch.cuda.is_available() and "cuda:0" in pytopk.devices() else "cpu"
TURNS = 7
TURN_SECONDS = 0.03


def seconds_per_call(work: Callable[[], object]) -> float:
    """The mean over one turn of calls in a row, up to the end of the last."""
    calls, start = 0, time.perf_counter()
    while calls == 0 or time.perf_counter() - start < TURN_SECONDS:
        work()
        calls += 1
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def compare(title: str, ways: Mapping[str, Callable[[], object]]) -> None:
    """Prints each way's median time. They take turns, so that a busy moment hits them alike."""
    _warm_up, *turns = [[seconds_per_call(way) for way in ways.values()] for _ in range(1 + TURNS)]
    medians = [statistics.median(times) for times in zip(*turns, strict=True)]
    print(f"\n{title}, on {torch.cuda.get_device_name() if DEVICE == 'cuda' else 'the CPU'}:")
    for name, seconds in zip(ways, medians, strict=True):
        print(f"  {name:<16}{seconds * 1e3:9.3f} ms{seconds / medians[0]:7.2f}x")
