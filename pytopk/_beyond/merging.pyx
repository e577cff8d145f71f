"""The merge step on an array library's memory and current stream."""

cimport cython
from libc.stdint cimport uintptr_t

from pytopk._adapters.base cimport Adapter
from pytopk._core.call cimport Arrays, Call
from pytopk._core.view cimport HOST_DEVICE, Item, View

from pytopk._core.view import INT64
from pytopk._cuda import staging
from pytopk._cuda.streams import LEGACY, parse_stream

# Of values, which take less time to merge than a step takes to start.
cdef Py_ssize_t CHEAP_BYTES = 1 << 14


@cython.final
cdef class Best:
    """The best items of each row in part of the data: sorted, packed in C order, and never written again."""

    cdef readonly View values, indices
    cdef readonly tuple arrays  # the same two, in the array library's type
    cdef object stream  # on which they were written; kept, as later work on another stream must follow it

    def __init__(self, View values, View indices):
        self.values, self.indices = values, indices


@cython.final
cdef class Merger:
    """Joins partial results on one device, in the order of `call` and up to its k. It checks nothing.

    In `parts`, each is over twice as wide as the next, so that short chunks do not each cost a merge of k.
    """

    cdef Call call
    cdef Adapter adapter
    cdef int axis, device

    def __init__(self, Call call, int axis, Adapter adapter, int device):
        self.call, self.axis, self.adapter, self.device = call, axis, adapter, device

    cpdef Best add_best(self, Best best, Best other, Item index_item=INT64):
        """With no `best`, a copy of `other`."""
        values, indices = self.nearby(other)
        return self.step(best, values, indices, 0, index_item)

    def with_chunk(self, tuple parts, View chunk, offset):
        if parts and self.is_worth_merging(parts[-1], chunk):
            return self.with_part(parts[:-1], self.step(parts[-1], chunk, None, offset, INT64))
        return self.with_part(parts, self.step(None, chunk, None, offset, INT64))

    cpdef tuple with_part(self, tuple parts, Best part):
        while parts and self.is_worth_merging(parts[-1], part.values):
            parts, part = parts[:-1], self.add_best(parts[-1], part)
        return parts + (part,)

    cdef bint is_worth_merging(self, Best part, View added) noexcept:
        cdef View held = part.values
        if held.count_items() * held.item.type.size <= CHEAP_BYTES:
            return True
        return added.extents[self.axis] >= (held.extents[self.axis] + 1) // 2

    cdef tuple nearby(self, Best best):
        if best.values.device == self.device:
            return best.values, best.indices
        return staging.send(best.values, self.device, LEGACY), staging.send(best.indices, self.device, LEGACY)

    cdef Best step(self, Best best, View x, View ids, offset, Item index_item):
        cdef Arrays arrays = Arrays.__new__(Arrays)
        arrays.x, arrays.ids, arrays.best = x, ids, None if best is None else self.nearby(best)
        cdef Call call = self.call.merging(arrays, self.axis, offset, index_item)
        cdef Best joined = Best.__new__(Best)
        cdef uintptr_t stream = 0
        given = None
        if self.device != HOST_DEVICE:
            joined.stream = self.adapter.current_stream(self.device)
            stream = parse_stream(joined.stream)
            if (x.stream or LEGACY) != stream or (arrays.best and (<View>arrays.best[0]).stream != stream):
                given = stream  # which orders the step after their streams
        joined.arrays = self.adapter.select(call, arrays, self.device, given)
        joined.values, joined.indices = arrays.values, arrays.indices
        joined.values.stream = joined.indices.stream = stream
        return joined
