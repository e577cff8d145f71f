from libc.stdint cimport int64_t, uintptr_t

from pytopk._core.native cimport ItemType, Kind


cdef enum:
    MAX_RANK = 64  # NumPy's limit
    USUAL_RANK = 6
    HOST_DEVICE = -1
    NO_MEMORY_ADDRESS = 256  # of a view that only has a layout: aligned, and not null, which means no array


cdef class Item:
    cdef ItemType type
    cdef readonly str name
    cdef object cached_dtype

    cpdef object numpy_dtype(self)


cdef class View:
    cdef readonly object owner
    cdef readonly uintptr_t address
    cdef readonly Item item
    cdef readonly int device
    cdef public uintptr_t stream
    cdef readonly bint writeable
    cdef public bint traced
    cdef bint is_zeroed
    cdef int rank
    cdef int64_t* extents
    cdef int64_t* byte_strides
    cdef int64_t room[2 * USUAL_RANK]  # for both, at a usual rank. More would take time to clear

    cdef int set_contents(self, owner, uintptr_t address, shape, Item item, int device) except -1
    cdef int set_rank(self, Py_ssize_t rank) except -1
    cdef void set_packed_strides(self) noexcept
    cdef tuple shape_with(self, int axis, extent)
    cdef bint is_packed(self) noexcept
    cdef tuple shape_of_rows(self, int axis)
    cdef int64_t row_length(self, int axis) noexcept
    cdef int64_t count_items(self) noexcept
    cpdef (uintptr_t, uintptr_t) bounds(self) noexcept
    cpdef object as_words(self)


cdef View packed_view(owner, uintptr_t address, tuple shape, Item item, int device)
cdef Item find_item(Kind kind, int size, bint byte_swapped)
cdef Item bool_item()
cpdef Item native_item(Item item)
cpdef Item item_of(dtype)
cdef object refuse_item(name)
