from libc.stdint cimport uintptr_t

from pytopk._core.call cimport Arrays, Call


cpdef int run(Call call, Arrays arrays, uintptr_t stream, allocator) except -1
