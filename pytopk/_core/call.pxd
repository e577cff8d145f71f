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
    MERGE


cdef class Call:
    cdef Function function
    cdef readonly int axis  # from 0, or kFlatAxis
    cdef readonly int64_t k
    cdef int64_t offset  # for a merge, of x's positions
    cdef Ordering ordering
    cdef bint sorted
    cdef readonly tuple shape  # of each result
    cdef readonly Item value_item
    cdef readonly Item index_item  # None if there is one result
    cdef readonly bint is_empty
    cdef public int most_threads  # on the CPU; 0 leaves it to set_num_threads
    cdef str method  # of the CPU reference; None for the tuned path
    cdef readonly object overrides  # of the plan, from pytopk._testing; or None

    cdef tuple fields(self)


cdef class Arrays:
    cdef readonly View x  # for topk_grad, its grad_values
    cdef readonly View lengths  # or offsets
    cdef readonly View ks
    cdef readonly View ids  # for topk_grad, its indices; for a merge, those of an x that is sorted already
    cdef readonly View values  # or the only result
    cdef readonly View indices
    cdef public tuple best  # for a merge, the values and indices that x joins; or None
    cdef bint mixes_libraries
