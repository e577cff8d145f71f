from pytopk._adapters.base cimport Adapter
from pytopk._core.call cimport Arrays, Call, Function
from pytopk._core.view cimport View


cdef class Request:
    cdef Function function
    cdef readonly object x, k, axis, largest, sorted, nan, by, lengths, ids, keepdims
    cdef readonly object index_dtype, out, device, stream

    # What the checks make of them.
    cdef bint traced
    cdef Adapter adapter
    cdef readonly Call call
    cdef readonly Arrays arrays
    cdef readonly object stream_handle
    cdef int target  # the device that does the work

    cdef View view_integers(self, str name, array)
    cdef View view_out(self, str name, array)
    cdef int view_inputs(self) except -1
    cdef bint lacks_memory(self) except -1
    cdef int check(self) except -1
    cdef object select(self)
    cdef object run(self)


cdef Request new_request(Function function, x, k, axis, largest, nan, by, device, stream)
cdef object pack(tuple results)
