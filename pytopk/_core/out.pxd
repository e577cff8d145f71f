from pytopk._core.call cimport Arrays, Call


cdef int check_out(Call call, Arrays arrays) except -1
