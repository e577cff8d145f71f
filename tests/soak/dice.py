"""Seeded choices of sizes, data and layouts."""

import math
import random

import numpy as np
from support.data import BFLOAT16, INTEGERS, KINDS, make
from support.layouts import LAYOUTS

# The weight of each range of log2(items). Large arrays are few, since they take most of the time.
_SIZES = {(0, 7): 18, (7, 12): 30, (12, 15): 28, (15, 17.5): 21, (17.5, 20): 3, (20, 23): 0.08}
# Broadcasting changes the items.
FAITHFUL_LAYOUTS = {name: layout for name, layout in LAYOUTS.items() if "broadcast" not in name}


class Dice:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self.rng = np.random.default_rng(seed)

    def chance(self, share):
        return self._random.random() < share

    def pick(self, choices):
        """Takes one draw however many there are, so that a case is the same on every machine."""
        return self._random.choices(list(choices))[0]

    def weighted(self, weights):
        return self._random.choices(list(weights), weights.values())[0]

    def between(self, least, most):
        return self._random.randint(least, most)

    def spread(self, most):
        """Log-uniform from 1 to `most`."""
        return min(int((most + 1) ** self._random.random()), most)

    def item_count(self):
        return int(2 ** self._random.uniform(*self.weighted(_SIZES)))

    def form(self):
        """A number of rows, their length, and whether they lie along an outer axis."""
        items, is_outer = self.item_count(), self.chance(0.25)
        if self.chance(0.25):  # a few long rows, which threads or blocks share
            items, rows = max(items, 2 ** self.between(15, 18)), self.pick([1, 1, 2, 3])
        elif self.chance(0.25):  # long columns, enough to fill a vector; the CPU packs fewer than 32
            items, is_outer = max(items, 2 ** self.between(12, 19)), True
            rows = self.pick([15, 31, 31]) + self.spread(50)
        elif self.chance(0.45):  # rows that a warp reads, but cannot hold
            rows = self.spread(500)
            items = rows * self.between(200, 1500)
        else:
            rows = self.spread(items)
        n = self._near_border(items // rows)
        return 0 if self.chance(0.004) else rows, 0 if self.chance(0.004) else n, is_outer

    def _near_border(self, size):
        """Often a whole number of vectors, or next to a power of two."""
        if self.chance(0.2):
            return max(2 ** round(math.log2(size)) + self.between(-1, 1), 1)
        return size // 16 * 16 if size > 16 and self.chance(0.25) else size

    def k(self, least, most):
        if self.chance(0.1):
            k = self.pick([least, 1, most - 1, most])
        elif self.chance(0.2):
            k = self.between(least, most)
        elif most > 200 and self.chance(0.25):
            k = self.between(9, 100)
        else:
            k = self._near_border(self.spread(max(most, 1)))
        return min(max(k, least), most)

    def extents(self, count, rank):
        """That many, whose product is about `count`."""
        if rank == 1:
            return (count,)
        first = self.spread(max(count, 1))
        return (first, *self.extents(count // first, rank - 1))

    def items(self, shape, dtype):
        """Some rows change their character on the way."""

        def stretch(length):
            kind = "normal" if self.chance(0.25) else self.pick(KINDS)
            return make((*shape[:-1], length), dtype, kind, self.between(0, 2**32))

        if self.chance(0.85):
            return stretch(shape[-1])
        first = self.between(0, shape[-1])
        return np.concatenate([stretch(first), stretch(shape[-1] - first)], -1)

    def retyped(self, integers):
        """In any type that holds them."""
        least, most = integers.min(initial=0), integers.max(initial=0)
        fitting = [each for each in INTEGERS if np.iinfo(each).min <= least and most <= np.iinfo(each).max]
        return integers.astype(self.pick(fitting))

    def laid_out(self, x, accepts, layouts=LAYOUTS):
        """The name of a layout that `accepts` agrees to, and x in it."""
        x = np.asarray(x, order="C")
        name = "contiguous" if x.ndim == 0 or self.chance(0.45) else self.pick(layouts)
        if x.dtype == BFLOAT16 and "swapped" in name:
            name = "contiguous"
        laid = layouts[name](x)
        return (name, laid) if accepts(laid) else ("contiguous", x)
