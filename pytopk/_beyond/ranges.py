"""The positions that an accumulator has seen."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator


class Ranges:
    """Half-open ranges that neither overlap nor touch."""

    def __init__(self, ranges: Iterable[tuple[int, int]] = ()) -> None:
        self._bounds = [bound for pair in ranges for bound in pair]  # ascending: start, stop, start, ...

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self._bounds[::2], self._bounds[1::2], strict=True)

    @property
    def end(self) -> int:
        return self._bounds[-1] if self._bounds else 0

    def first_overlap(self, start: int, stop: int) -> tuple[int, int] | None:
        place = bisect_right(self._bounds, start) // 2 * 2
        if start == stop or place == len(self._bounds) or self._bounds[place] >= stop:
            return None
        return max(start, self._bounds[place]), min(stop, self._bounds[place + 1])

    def add(self, start: int, stop: int) -> None:
        """For a range with no overlap."""
        if start == stop:
            return
        if self._bounds and self._bounds[-1] == start:  # the usual case, which should be quick
            self._bounds[-1] = stop
            return
        first, last = bisect_left(self._bounds, start), bisect_right(self._bounds, stop)
        # A bound that two ranges share goes, which joins them.
        self._bounds[first:last] = [start] * (first % 2 == 0) + [stop] * (last % 2 == 0)
