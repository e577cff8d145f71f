"""A checked call: what to do, and the arrays to do it on."""

cimport cython

from pytopk._core.native cimport Kind, kFlatAxis
from pytopk._core.view cimport find_item, native_item

FUNCTIONS = ("topk", "kthvalue", "topk_mask", "segmented_topk", "topk_grad", "merge")


@cython.final
@cython.freelist(4)
@cython.no_gc
cdef class Call:
    """What to do. It compares by value, so that it can key a cache of compiled functions."""

    cdef tuple fields(self):
        return (
            self.function, self.axis, self.k, self.offset, self.shape, self.ordering.largest,
            self.ordering.nan_last, self.ordering.by_magnitude, self.sorted, self.value_item, self.index_item,
            self.method, self.overrides,
        )

    def __eq__(self, other):
        return isinstance(other, Call) and self.fields() == (<Call>other).fields()

    def __hash__(self):
        return hash(self.fields())

    def __repr__(self):
        return f"Call{self.fields()}"

    @property
    def name(self):
        return FUNCTIONS[<int>self.function]

    @property
    def items(self):
        """The type of each result."""
        return (self.value_item,) if self.index_item is None else (self.value_item, self.index_item)

    def adapted(self, int axis, tuple shape, Item index_item):
        """The same call on reshaped or batched arrays."""
        cdef Call call = Call.__new__(Call)
        call.function, call.k, call.value_item = self.function, self.k, self.value_item
        call.ordering, call.sorted = self.ordering, self.sorted
        call.method, call.overrides, call.most_threads = self.method, self.overrides, self.most_threads
        call.axis, call.shape, call.index_item, call.is_empty = axis, shape, index_item, 0 in shape
        return call

    def ranking(self, View x, axis, int64_t k):
        """The sorted top k of x in this call's order, with int64 indices. `axis` is from 0, or None."""
        shape = (k,) if axis is None else x.shape_with(axis, k)
        cdef Item index_item = find_item(Kind.Signed, 8, False)
        cdef Call call = self.adapted(kFlatAxis if axis is None else axis, shape, index_item)
        call.function, call.k, call.sorted, call.value_item = TOPK, k, True, x.item
        return call

    def merging(self, Arrays arrays, int axis, int64_t offset, Item index_item):
        """The step that joins x, along `axis`, to the best so far, in this call's order and up to its k.

        Either x is a chunk whose items are numbered from `offset`, or x and `ids` are an earlier result.
        Results are sorted, packed in C order and in native byte order; only the last may have int32 indices.
        """
        cdef View x = arrays.x
        cdef int64_t held = 0 if arrays.best is None else (<View>arrays.best[0]).extents[axis]
        cdef int64_t k = min(self.k, held + x.extents[axis])
        cdef Call call = self.adapted(axis, x.shape_with(axis, k), index_item)
        call.function, call.k, call.offset = MERGE, k, offset
        call.sorted, call.value_item = True, native_item(x.item)
        return call


def top_one_call(View x, Item index_item):
    """Takes the first of each row along the last axis, whose length is 1."""
    cdef Call call = Call.__new__(Call)
    call.function, call.k, call.value_item, call.sorted = TOPK, 1, x.item, True
    return call.adapted(x.rank - 1, x.shape, index_item)


@cython.final
@cython.freelist(4)
@cython.no_gc
cdef class Arrays:
    """The views that a call reads and writes. Any but x may be None."""

    def __init__(self, inputs, results=(), best=None):
        self.best = best
        self.x, self.lengths, self.ks, self.ids = inputs
        self.values = results[0] if len(results) > 0 else None
        self.indices = results[1] if len(results) > 1 else None

    @property
    def inputs(self):
        return self.x, self.lengths, self.ks, self.ids

    @property
    def results(self):
        return [view for view in (self.values, self.indices) if view is not None]
