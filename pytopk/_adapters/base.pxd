from libc.stdint cimport uintptr_t

from pytopk._core.call cimport Arrays, Call
from pytopk._core.view cimport Item, View


cdef class Adapter:
    # Whether `select` takes traced arrays, and brings the inputs to one device itself.
    cdef public bint places_inputs

    cpdef View view(self, array, stream)
    cpdef View view_integers(self, str name, array, stream)
    cpdef View view_out(self, str name, array, stream)
    cpdef Item index_item(self, Item requested)
    cpdef View empty(self, int device, tuple shape, Item item, uintptr_t stream)
    cdef bint is_recording(self) except -1
    cpdef bint is_ready_for(self, int device) except -1
    cpdef object to_array(self, View result)
    cpdef mark_written(self, tuple out)
    cpdef tuple select(self, Call call, Arrays arrays, int device, stream)
    cdef int allocate_results(self, Call call, Arrays arrays, uintptr_t stream) except -1
    cdef tuple fill(self, Call call, Arrays arrays, int device, uintptr_t stream)
