"""A shift: the cases that one process runs, all in one array library."""

import faulthandler
import multiprocessing
import time
from collections import Counter
from dataclasses import dataclass, field

from support import cuda

from soak import gauges, holders
from soak.batches import run_batch
from soak.cases import Case

_BATCH_CASES = 40  # on a GPU, where processes take turns, so that every wait is long
_MOST_FAILURES = 10
_READINGS = 5  # of the memory, after the warm-up
_REPEATED_CASES = 40


@dataclass
class Outcome:
    library: str
    failures: list = field(default_factory=list)
    tally: Counter = field(default_factory=Counter)
    growth: dict = field(default_factory=dict)  # of each gauge, after the warm-up
    seconds: float = 0

    def leaks(self):
        return [
            f"{self.library}: {gauge} grew by {growth}, where {gauges.ALLOWANCES[gauge]} are allowed"
            for gauge, growth in self.growth.items()
            if growth > gauges.ALLOWANCES[gauge]
        ]


def run_shift(name, device, numbers, deadline=float("inf"), announce=lambda batch: None):
    library, outcome, start = holders.load(name, device), Outcome(name), time.time()
    size = _BATCH_CASES if library.on_gpu else 1
    if device == "cuda":
        cuda.activate()

    def memory_after(numbers, tally):
        for first in range(0, len(numbers), size):
            if len(outcome.failures) >= _MOST_FAILURES or time.time() > deadline:
                break
            batch = numbers[first : first + size]
            announce(batch)
            failures, covered = run_batch([Case(number, library) for number in batch], library)
            outcome.failures += failures
            tally.update(covered)
        return gauges.read(library)

    if library.is_eager:
        warm_up, rest, tally = numbers[: len(numbers) // 4], numbers[len(numbers) // 4 :], outcome.tally
    else:
        # XLA keeps a few kB for each program, over its first runs. A leak grows with the runs of a few.
        warm_up, tally = numbers, Counter()
        rest = [numbers[turn % _REPEATED_CASES] for turn in range(len(numbers))]
    readings = [memory_after(warm_up, outcome.tally)]
    readings += [memory_after(rest[turn::_READINGS], tally) for turn in range(min(_READINGS, len(rest)))]
    outcome.growth = gauges.growth(readings)
    outcome.seconds = time.time() - start
    return outcome


def _serve(sender, running, *shift):
    def announce(batch):
        running.value = " ".join(map(str, batch)).encode()

    faulthandler.enable()
    sender.send(run_shift(*shift, announce))


def run_apart(name, device, numbers, deadline):
    """In a fresh process, whose death is a failure of the cases that it was running."""
    context = multiprocessing.get_context("spawn")
    running, (receiver, sender) = context.RawArray("c", 24 * _BATCH_CASES), context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(sender, running, name, device, numbers, deadline))
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        cases = running.value.decode()
        return Outcome(name, [f"{name}: the process died {f'in case {cases}' if cases else 'at its start'}"])
    finally:
        process.join()
