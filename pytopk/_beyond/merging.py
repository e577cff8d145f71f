"""The merge step on an array library's memory and current stream."""

from dataclasses import dataclass
from typing import Any

from pytopk._adapters.base import Adapter
from pytopk._core.call import Arrays, Call
from pytopk._core.view import HOST, INT64, Item, View
from pytopk._cuda import staging
from pytopk._cuda.streams import LEGACY, parse_stream


@dataclass(slots=True)
class Best:
    """The best items of each row in part of the data: sorted, packed in C order, and never written again."""

    values: View
    indices: View
    arrays: Any = None  # the same two, in the array library's type
    stream: Any = None  # on which they were written; kept, as later work on another stream must follow it


@dataclass(slots=True)
class Merger:
    """Joins partial results on one device, in the order of `call` and up to its k. It checks nothing."""

    call: Call
    axis: int  # from 0
    adapter: Adapter
    device: int

    def add_chunk(self, best: Best | None, chunk: View, offset: int) -> Best:
        return self._step(best, chunk, None, offset, INT64)

    def add_best(self, best: Best | None, other: Best, index_item: Item = INT64) -> Best:
        """With no `best`, a copy of `other`."""
        values, indices = self._nearby(other)
        return self._step(best, values, indices, 0, index_item)

    def _nearby(self, best: Best) -> tuple[View, View]:
        values, indices = best.values, best.indices
        if values.device == self.device:
            return values, indices
        return staging.send(values, self.device, LEGACY), staging.send(indices, self.device, LEGACY)

    def _step(self, best: Best | None, x: View, ids: View | None, offset: int, index_item: Item) -> Best:
        adapter, device = self.adapter, self.device
        arrays = Arrays((x, None, None, ids), (), None if best is None else self._nearby(best))
        call = self.call.merging(arrays, self.axis, offset, index_item)
        current, handle, given = None, 0, None
        if device != HOST:
            current = adapter.current_stream(device)
            handle = parse_stream(current)
            if (x.stream or LEGACY) != handle or (arrays.best and arrays.best[0].stream != handle):
                given = handle  # which orders the step after their streams
        results = adapter.select(call, arrays, device, given)
        values, indices = arrays.results
        values.stream = indices.stream = handle
        return Best(values, indices, results, current)
