"""The arguments of a call, checked against its input."""

cimport cython
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.stdint cimport INT32_MAX

from pytopk._core.native cimport kFlatAxis

import numpy as np
from numpy.exceptions import AxisError

from pytopk._core.view import INT32, INT64

cdef dict index_items = {}  # by what callers have passed as index_dtype


@cython.final
@cython.freelist(4)
@cython.no_gc
cdef class Call:
    """What to select. It compares by value, so that it can key a cache of compiled functions."""

    cdef tuple fields(self):
        return (
            self.axis, self.shape, self.ordering.largest, self.ordering.nan_last, self.sorted,
            self.index_item, self.method, self.overrides,
        )

    def __eq__(self, other):
        return isinstance(other, Call) and self.fields() == (<Call>other).fields()

    def __hash__(self):
        return hash(self.fields())


cdef object parse_integer(str name, value):
    if type(value) is int:
        return value
    # Not every library's rank-0 array has __index__, and PyTorch's also takes bools and higher ranks.
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    if isinstance(number, bool) or hasattr(number, "ndim") or not hasattr(number, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return number.__index__()


cdef bint parse_flag(str name, value) except -1:
    if value is True or value is False or (isinstance(value, (int, np.bool_)) and value in (0, 1)):
        return value
    raise ValueError(f"{name} must be True or False, not {value!r}")


cdef bint parse_nan_last(nan) except -1:
    if isinstance(nan, str) and nan in ("largest", "last"):
        return nan != "largest"
    raise ValueError(f"nan must be 'largest' or 'last', not {nan!r}")


cdef int parse_axis(axis, int rank) except -2:
    if rank == 0:
        raise AxisError(f"x is 0-dimensional, so it has nothing to select from along axis={axis!r}")
    if axis is None:
        return kFlatAxis
    axis = parse_integer("axis", axis)
    if not -rank <= axis < rank:
        raise AxisError(axis, rank)
    return axis % rank


cdef Item parse_index_dtype(index_dtype):
    try:
        if index_dtype not in index_items:
            name = str(index_dtype)
            dtype = np.dtype(name.removeprefix("torch.") if name.startswith("torch.") else index_dtype)
            index_items[index_dtype] = {np.dtype("int32"): INT32, np.dtype("int64"): INT64}[dtype]
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"index_dtype must be int32 or int64, not {index_dtype!r}") from None
    return index_items[index_dtype]


cdef tuple result_shape(View x, int axis, k):
    if axis == kFlatAxis:
        return (k,)
    cdef tuple shape = PyTuple_New(x.rank)
    for d in range(x.rank):
        extent = k if d == axis else x.extents[d]
        Py_INCREF(extent)
        PyTuple_SET_ITEM(shape, d, extent)
    return shape


cpdef Call make_call(View x, k, axis, largest, sorted, nan, Item index_item):
    cdef Call call = Call.__new__(Call)
    call.axis = parse_axis(axis, x.rank)
    cdef int64_t n = x.count_items() if call.axis == kFlatAxis else x.extents[call.axis]
    k = parse_integer("k", k)
    if not 0 <= k <= n:
        raise ValueError(f"k={k} is out of range: it must lie between 0 and {n}, the length of a row")
    if index_item.type.size == 4 and n - 1 > INT32_MAX:
        raise ValueError(f"index_dtype=int32 cannot number the {n} items of a row; use int64")
    call.k = k
    call.ordering = Ordering(parse_flag("largest", largest), parse_nan_last(nan), False)
    call.sorted = parse_flag("sorted", sorted)
    call.shape = result_shape(x, call.axis, k)
    call.index_item = index_item
    call.is_empty = call.k == 0 or x.count_items() == 0
    return call
