from libc.stdint cimport int64_t

from pytopk._core.call cimport Arrays, Call
from pytopk._core.view cimport Item


cdef int fit_call(Call call, Arrays arrays, k, bint keepdims) except -1
cpdef int64_t parse_count(str name, value, int64_t least=*, int64_t most=*) except -1
cpdef int check_integers(str name, Item item) except -1
cpdef Item item_for_ids(Item ids, Item requested)
