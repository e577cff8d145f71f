"""Whether a pair of arrays can take a call's results."""

from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport llabs

from pytopk._core.view cimport Item, View

import numpy as np

from pytopk._core.view import device_name

# Exact overlap is NP-hard. Slices of real arrays are settled in a few steps, and this many take under 0.1 s.
cdef int MAX_OVERLAP_STEPS = 1_000_000


cdef bint share_memory(a, b) except -1:
    try:
        return np.shares_memory(a, b, max_work=MAX_OVERLAP_STEPS)
    except np.exceptions.TooHardError:
        raise ValueError("out has strides too tangled to rule out an overlap") from None


cdef bint overlap(View a, View b) except -1:
    cdef uintptr_t a_low, a_high, b_low, b_high
    a_low, a_high = a.bounds()
    b_low, b_high = b.bounds()
    return a_low < b_high and b_low < a_high and share_memory(a.as_words(), b.as_words())


cdef bint nests_in_c_order(View view) noexcept:
    """Whether each dimension steps over everything inside it, which rules out self-overlap."""
    cdef int64_t inside = view.item.type.size
    for d in reversed(range(view.rank)):
        if view.extents[d] > 1 and llabs(view.byte_strides[d]) < inside:
            return False
        inside += llabs(view.byte_strides[d]) * (view.extents[d] - 1)
    return True


cdef bint overlaps_itself(View view) except -1:
    if nests_in_c_order(view):
        return False
    # Two items that collide first differ in some dimension. They still collide when both are shifted so that
    # the dimensions before it, and the lower one's position in it, are 0.
    words = view.as_words()
    for _ in range(view.rank):
        if share_memory(words[:1], words[1:]):
            return True
        words = words[0, ...]
    return False


cdef int check_apart(str name, View view, str other_name, View other) except -1:
    if other is not None and other.count_items() > 0 and overlap(view, other):
        raise ValueError(f"{name} overlaps {other_name}")
    return 0


cdef int check_array(str name, View view, Call call, Arrays arrays, Item item) except -1:
    cdef View x = arrays.x
    if view.device != x.device:
        raise ValueError(f"{name} is on {device_name(view.device)}, but x is on {device_name(x.device)}")
    if view.item is not item:
        raise ValueError(f"{name} has dtype {view.item}, but must have {item}")
    if view.shape != call.shape:
        raise ValueError(f"{name} has shape {view.shape}, but must have {call.shape}")
    if not view.writeable:
        raise ValueError(f"{name} is read-only")
    if call.is_empty:
        return 0
    if overlaps_itself(view):
        raise ValueError(f"{name} overlaps itself: its byte strides are {view.strides}")
    check_apart(name, view, "x", x)
    check_apart(name, view, "lengths", arrays.lengths)
    return check_apart(name, view, "ids", arrays.ids)


cdef int check_out(Call call, Arrays arrays) except -1:
    check_array("out[0]", arrays.values, call, arrays, call.value_item)
    check_array("out[1]", arrays.indices, call, arrays, call.index_item)
    return check_apart("out[0]", arrays.values, "out[1]", arrays.indices)
