from pytopk._request cimport Request


cdef object run_shortcut(Request request)
