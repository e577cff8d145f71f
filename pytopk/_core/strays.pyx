"""Finds integers that are out of range in an array on the host."""

from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, uint64_t

from pytopk._core.native cimport ItemType, Kind, load_clamped
from pytopk._core.view cimport HOST_DEVICE, NO_MEMORY_ADDRESS

ctypedef fused UsualInteger:
    int32_t
    int64_t


cdef bint is_readable(View view) noexcept:
    return view.device == HOST_DEVICE and view.address != NO_MEMORY_ADDRESS


cdef bint are_within(const UsualInteger* values, int64_t count, uint64_t least, uint64_t most) noexcept:
    """Gathers the signs of differences, which compilers turn into vector code."""
    cdef uint64_t signs = 0
    cdef int64_t i
    for i in range(count):
        signs |= (<uint64_t>values[i] - least) | (most - <uint64_t>values[i])
    return not signs >> 63


cdef bint ascend(const UsualInteger* values, int64_t count) noexcept:
    """For values that are not negative."""
    cdef UsualInteger signs = 0
    cdef int64_t i
    for i in range(1, count):
        signs |= values[i] - values[i - 1]
    return signs >= 0


cdef bint passes_quickly(View view, int64_t least, int64_t most, bint ascending) noexcept:
    """Whether it is a packed array of a usual type with nothing out of range."""
    cdef ItemType type = view.item.type
    if type.kind != Kind.Signed or type.byte_swapped or view.address % type.size or not view.is_packed():
        return False
    cdef int64_t count = view.count_items()
    wide, narrow = <const int64_t*>view.address, <const int32_t*>view.address
    if type.size == 8:
        return are_within(wide, count, least, most) and (not ascending or ascend(wide, count))
    if type.size == 4:
        return are_within(narrow, count, least, most) and (not ascending or ascend(narrow, count))
    return False


cdef const char* find_stray(
    View view, int d, const char* start, int64_t least, int64_t most, bint ascending
) noexcept:
    """The first integer under dimension d that is out of range, or NULL."""
    cdef ItemType type = view.item.type
    cdef int64_t value, step, stride = view.byte_strides[d]
    cdef const char* stray
    if d + 1 < view.rank:
        for step in range(view.extents[d]):
            stray = find_stray(view, d + 1, start + step * stride, least, most, ascending)
            if stray != NULL:
                return stray
        return NULL
    for step in range(view.extents[d]):
        value = load_clamped(start + step * stride, type, INT64_MIN, INT64_MAX)
        if value < least or value > most:
            return start + step * stride
        if ascending:
            least = value
    return NULL


cdef object stray_value(View view, int64_t least, int64_t most, bint ascending):
    """The first value that is out of range, or None. Only the host's are read: a GPU clamps or skips them."""
    if not is_readable(view) or view.count_items() == 0 or passes_quickly(view, least, most, ascending):
        return None
    cdef const char* stray = find_stray(view, 0, <const char*>view.address, least, most, ascending)
    if stray == NULL:
        return None
    order = "big" if view.item.type.byte_swapped else "little"
    return int.from_bytes(stray[:view.item.type.size], order, signed=view.item.type.kind == Kind.Signed)
