"""Where to cut an array into tiles, and in which order to take them. Only layouts are used."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from pytopk._core.view import View

Box = tuple[slice, ...]  # a start and a stop in each dimension

MOST_BYTES = 1 << 30  # to which a tile grows in order to keep its runs and pieces long


class Budget(NamedTuple):
    tile_bytes: int
    run_bytes: int  # that should lie together, to be moved at full speed
    least_ratio: int  # of a piece of a row to k. Shorter pieces would spend their time on ranking and merging
    ample_ratio: int = 256  # at which that time no longer shows


class Runs(NamedTuple):
    """The stretches of memory that hold a view's items."""

    low: int
    size: int  # of each, in bytes
    steps: list[tuple[int, int]]  # the extents and strides by which they repeat, outermost first

    @property
    def number(self) -> int:
        return math.prod(extent for extent, _ in self.steps)

    def starts(self) -> Iterator[int]:
        distances = (range(0, extent * stride, stride) for extent, stride in self.steps)
        return (self.low + sum(each) for each in itertools.product(*distances))


def memory_order(view: View) -> list[int]:
    """The dimensions, outermost first."""
    strides = view.strides
    return sorted(range(len(strides)), key=lambda d: -abs(strides[d]))


def runs_of(view: View, gap: int = 0) -> Runs:
    """For a view that is not empty. A run may hold gaps of up to `gap` bytes."""
    shape, strides = view.shape, view.strides
    steps = [(shape[d], abs(strides[d])) for d in memory_order(view) if shape[d] > 1]
    size = view.item.size
    while steps and steps[-1][1] <= size + gap:
        extent, stride = steps.pop()
        size += (extent - 1) * stride
    return Runs(view.bounds()[0], size, steps)


def _piece(n: int, side_by_side: int, k: int, budget: Budget, weight: float) -> tuple[int, int]:
    """How many of a row's n items a tile takes, and how many items it has room for."""
    run = min(side_by_side, math.ceil(budget.run_bytes / weight))
    least, ample = (min(n, ratio * k) for ratio in (budget.least_ratio, budget.ample_ratio))
    wanted = min(max(least * run, ample), MOST_BYTES / weight)
    room = int(max(budget.tile_bytes / weight, wanted, least))
    # A piece of all the rows that lie side by side is one stretch of memory, but may be too short.
    return min(n, max(least, room // side_by_side, min(ample, room // run))), room


def tile_shape(x: View, axis: int | None, k: int, budget: Budget, weight: float) -> tuple[int, ...]:
    """`weight` is the bytes that an item costs. A k as long as a row keeps the rows whole."""
    shape, order = list(x.shape), memory_order(x)
    if axis is None:
        room, _ = _piece(math.prod(shape), 1, k, budget, weight)
    else:
        side_by_side = math.prod(shape[d] for d in order[order.index(axis) + 1 :])
        shape[axis], room = _piece(shape[axis], side_by_side, k, budget, weight)
        room //= shape[axis]
    for d in reversed(order):
        if d != axis:
            shape[d], room = max(1, min(shape[d], room)), room // shape[d]
    return tuple(shape)


def boxes(x: View, shape: tuple[int, ...], dimensions: list[int], within: Box) -> Iterator[Box]:
    """Cuts a box to `shape` in the given dimensions, by ascending address."""

    def cuts(d: int) -> list[slice]:
        starts = range(0, x.shape[d], shape[d])[:: -1 if x.strides[d] < 0 else 1]
        return [slice(start, min(start + shape[d], x.shape[d])) for start in starts]

    order = [d for d in memory_order(x) if d in dimensions]
    for chosen in itertools.product(*map(cuts, order)):
        by_dimension = dict(zip(order, chosen, strict=True))
        yield tuple(by_dimension.get(d, whole) for d, whole in enumerate(within))
