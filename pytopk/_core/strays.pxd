from libc.stdint cimport int64_t

from pytopk._core.view cimport View


cdef object stray_value(View view, int64_t least, int64_t most, bint ascending)
