"""The arguments that are not arrays."""

from cpython.long cimport PyLong_AsLongAndOverflow

from pytopk._core.native cimport kFlatAxis

import numpy as np
from numpy.exceptions import AxisError

from pytopk._core.lazy import refuse_lazy
from pytopk._core.view import INT32, INT64

cdef dict index_items = {}  # by what callers have passed as index_dtype


cpdef object parse_integer(str name, value):
    if type(value) is int:
        return value
    if hasattr(value, "__dask_graph__"):  # spares other integers a call
        refuse_lazy(name, value)
    try:
        # Not every library's rank-0 array has __index__, and PyTorch's also takes bools and higher ranks.
        number = value.item() if getattr(value, "ndim", None) == 0 else value
    except TypeError as error:  # as a JAX tracer raises
        raise TypeError(
            f"{name} is traced, but its value decides the shape of the result. Pass a Python integer; "
            f"to jax.jit, with static_argnames={name!r}"
        ) from error
    if isinstance(number, bool) or hasattr(number, "ndim") or not hasattr(number, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return number.__index__()


cpdef bint parse_flag(str name, value) except -1:
    if value is True or value is False or (isinstance(value, (int, np.bool_)) and value in (0, 1)):
        return value
    raise ValueError(f"{name} must be True or False, not {value!r}")


cpdef Ordering parse_ordering(largest, nan, by) except *:
    cdef bint nan_last = not (isinstance(nan, str) and nan == "largest")
    if nan_last and not (isinstance(nan, str) and nan == "last"):
        raise ValueError(f"nan must be 'largest' or 'last', not {nan!r}")
    if not (by is None or (isinstance(by, str) and by == "abs")):
        raise ValueError(f"by must be None or 'abs', not {by!r}")
    return Ordering(parse_flag("largest", largest), nan_last, by is not None)


cpdef int parse_axis(axis, int rank) except -2:
    if rank == 0:
        raise AxisError(f"the input is 0-dimensional, so it has nothing to select from along axis={axis!r}")
    if axis is None:
        return kFlatAxis
    axis = parse_integer("axis", axis)
    cdef int overflow
    cdef long number = PyLong_AsLongAndOverflow(axis, &overflow)
    if overflow or not -rank <= number < rank:
        raise AxisError(axis, rank)
    return number + rank if number < 0 else number


cpdef Item parse_index_dtype(index_dtype):
    try:
        if index_dtype not in index_items:
            name = str(index_dtype)
            dtype = np.dtype(name.removeprefix("torch.") if name.startswith("torch.") else index_dtype)
            index_items[index_dtype] = {np.dtype("int32"): INT32, np.dtype("int64"): INT64}[dtype]
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"index_dtype must be int32 or int64, not {index_dtype!r}") from None
    return index_items[index_dtype]
