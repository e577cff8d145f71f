"""Runs several cases, waits once, and checks them all."""

import functools
from collections import Counter

import numpy as np
from support import cuda
from support.calls import parts
from support.devices import COUNTERS, result_mismatch, using_threads

from pytopk import TopK, _testing
from soak import coverage
from soak.arena import Arena
from soak.routes import without_strategy

_side_stream = functools.cache(cuda.Stream)


def _arrays(case):
    arrays = {name: each for name, each in case.arguments.items() if isinstance(each, np.ndarray)}
    return arrays | {"counts": np.zeros(len(COUNTERS), np.uint32)}


def _strategy(name, arguments):
    """That of the call's first step."""
    renames = {"grad_values": "x", "n": "k", "indices": "ids", "offsets": "lengths"}
    options = {renames.get(key, key): each for key, each in arguments.items() if key != "stream"}
    return _testing.explain(name, **{"axis": None} | options).strategy


class _Run:
    """One case of a batch."""

    def __init__(self, case, library, arena, number):
        self.case, self._library, self._arena, self._number = case, library, arena, number
        self._copies = dict(arena.groups[number])
        self._counts = self._copies.pop("counts")
        self._out = [self._copies[name] for name in TopK._fields] if "values" in self._copies else []
        self._strategy, self._error, self.results = None, None, ()

    def _arguments(self):
        held = {name: self._library.hold(self._arena, copy) for name, copy in self._copies.items()}
        if self._out:
            held["out"] = tuple(map(held.pop, TopK._fields))
        if self.case.has_stream:
            held["stream"] = _side_stream()
        return {name: each for name, each in self.case.arguments.items() if name not in self._copies} | held

    def _call(self, arguments):
        result = parts(self.case.function(**arguments))
        if self.case.is_direct:
            self._strategy = _strategy(self.case.name, arguments)
        return result

    def _call_on_route(self, arguments):
        case = self.case
        if case.route is None:
            return self._call(arguments)
        counts = self._arena.address(self._counts) if case.is_direct else 0
        try:
            with _testing.forced(**case.route, counts=counts):
                return self._call(arguments)
        except _testing.NotApplicable:
            case.route = without_strategy(case.route)
            with _testing.forced(**case.route, counts=counts):
                return self._call(arguments)

    def start(self):
        try:
            with using_threads(self.case.threads):
                results = self._call_on_route(self._arguments())
            if not self._out:
                assert all(map(self._library.owns, results)), f"gave {[type(part) for part in results]}"
                self.results = results
        except Exception as error:
            self._error = repr(error)

    def problem(self, fetched):
        if self._error:
            return self._error
        found = self._out or fetched
        result = TopK(*found) if len(found) == 2 else found[0]
        return result_mismatch(result, self.case.expected, self.case.arguments) or self._arena.stray_write(
            self._number, [*self._out, self._counts]
        )

    def covered(self):
        counts = dict(zip(COUNTERS, self._counts, strict=True))
        return coverage.marks(self.case, self._library.name, self._strategy, counts)


def run_batch(cases, library):
    """A line for each case that failed, and a tally of what the others covered."""
    arena = Arena(list(map(_arrays, cases)), library.on_gpu)
    runs = [_Run(case, library, arena, number) for number, case in enumerate(cases)]
    for run in runs:
        run.start()
    arena.refresh()
    fetched = iter(library.fetch([part for run in runs for part in run.results]))
    failures, tally = [], Counter()
    for run in runs:
        if problem := run.problem([next(fetched) for _ in run.results]):
            failures.append(f"case {run.case.number}: {problem}\n  {run.case}")
        else:
            tally.update(run.covered())
    return failures, tally
