from libc.stdint cimport int64_t

from pytopk._core.native cimport Ordering
from pytopk._core.view cimport Item, View


# In the order of FUNCTIONS.
cdef enum Function:
    TOPK
    KTHVALUE
    TOPK_MASK
    SEGMENTED_TOPK
    TOPK_GRAD


cdef class Call:
    cdef Function function
    cdef readonly int axis  # from 0, or kFlatAxis
    cdef int64_t k
    cdef Ordering ordering
    cdef bint sorted
    cdef readonly tuple shape  # of each result
    cdef readonly Item value_item
    cdef readonly Item index_item  # None if there is one result
    cdef readonly bint is_empty
    cdef str method  # of the CPU reference; None for the tuned path
    cdef object overrides  # of the plan, from pytopk._testing; or None

    cdef tuple fields(self)


cdef class Arrays:
    cdef readonly View x  # for topk_grad, its grad_values
    cdef readonly View lengths  # or offsets
    cdef readonly View ks
    cdef readonly View ids  # for topk_grad, its indices
    cdef readonly View values  # or the only result
    cdef readonly View indices
    cdef bint mixes_libraries
