from pytopk._core.native cimport Ordering
from pytopk._core.view cimport Item


cpdef object parse_integer(str name, value)
cpdef bint parse_flag(str name, value) except -1
cpdef Ordering parse_ordering(largest, nan, by) except *
cpdef int parse_axis(axis, int rank) except -2
cpdef Item parse_index_dtype(index_dtype)
