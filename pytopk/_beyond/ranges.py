"""The positions that an accumulator has seen."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence


class Ranges:
    """Half-open ranges that neither overlap nor touch."""

    def __init__(self, ranges: Iterable[tuple[int, int]] = ()) -> None:
        self.bounds = [bound for pair in ranges for bound in pair]  # ascending: start, stop, start, ...

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self.bounds[::2], self.bounds[1::2], strict=True)

    @property
    def end(self) -> int:
        return self.bounds[-1] if self.bounds else 0

    def first_overlap(self, start: int, stop: int) -> tuple[int, int] | None:
        place = bisect_right(self.bounds, start) // 2 * 2
        if start == stop or place == len(self.bounds) or self.bounds[place] >= stop:
            return None
        return max(start, self.bounds[place]), min(stop, self.bounds[place + 1])

    def splice(self, added: Sequence[int]) -> tuple[slice, list[int]]:
        """Where to put what in `bounds`, to add the bounds of ranges with no overlap."""
        if not added or added[0] == added[-1]:
            return slice(0), []
        if len(added) == 2 and added[0] == self.end > 0:  # the usual case, which needs no search
            return slice(-1, None), [added[1]]
        place = slice(bisect_left(self.bounds, added[0]), bisect_right(self.bounds, added[-1]))
        # A bound that two ranges share goes, which joins them.
        return place, sorted(set(added).symmetric_difference(self.bounds[place]))
