from libc.stdint cimport int64_t, uintptr_t

from pytopk._core.call cimport Arrays, Call
from pytopk._core.native cimport Problem
from pytopk._core.view cimport MAX_RANK


cdef enum:
    MOST_STEPS = 2


# A Problem, and what `set_dimensions` needs to complete it. Segments add a dimension.
cdef struct Step:
    Problem problem
    int rank
    int axis
    int64_t shape[MAX_RANK + 1]
    int64_t input_strides[MAX_RANK + 1]
    int64_t value_strides[MAX_RANK + 1]
    int64_t index_strides[MAX_RANK + 1]
    int64_t length_strides[MAX_RANK + 1]
    int64_t k_strides[MAX_RANK + 1]


cdef struct Course:
    Step steps[MOST_STEPS]
    int count
    size_t temporary_bytes  # of the arrays that pass from one step to the next


cdef int compose(Course* course, Call call, Arrays arrays, uintptr_t temporaries) except -1
