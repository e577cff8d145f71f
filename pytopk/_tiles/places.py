"""Where a piece of a row lies in it. Tiles and Dask's chunks both use this, on NumPy's or CuPy's arrays."""

from bisect import bisect_left
from math import prod
from typing import Any, NamedTuple

import numpy as np


class Place(NamedTuple):
    """Along the axis, or along every axis for axis=None."""

    starts: tuple[int, ...]
    extents: tuple[int, ...]
    whole: tuple[int, ...]

    @property
    def size(self) -> int:
        return prod(self.extents)

    def position(self, local: Any) -> Any:
        """From the piece to the row, for an integer or an array. It keeps their order."""
        total, stride = 0, 1
        for axis in range(len(self.whole) - 1, 0, -1):
            total = total + (local % self.extents[axis] + self.starts[axis]) * stride
            local, stride = local // self.extents[axis], stride * self.whole[axis]
        return total + (local + self.starts[0]) * stride

    def own_lengths(self, lengths: Any) -> Any:
        """The piece's part of the rows' lengths. As they do, it may pass either end."""
        if len(self.whole) > 1:
            return bisect_left(range(self.size), int(lengths), key=self.position)
        most = min(np.iinfo(lengths.dtype).max, self.whole[0])
        return lengths.clip(0, most).astype(np.int64) - self.starts[0]
