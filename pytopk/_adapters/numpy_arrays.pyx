"""NumPy arrays, and whatever `np.asarray` takes."""

cimport cython
cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from libc.stdint cimport uintptr_t

from pytopk._adapters.base cimport Adapter
from pytopk._core.call cimport TOPK_GRAD, Arrays, Call
from pytopk._core.view cimport HOST_DEVICE, MAX_RANK, Item, View, item_of

from math import prod

import numpy as np

cnp.import_array()

cdef enum:
    FRESH_BYTES = 32 << 20  # from here up, glibc always maps fresh pages, which need no fill


cdef extern from "numpy/arrayobject.h":
    # Steals the reference to `dtype`.
    cnp.ndarray PyArray_Empty(int rank, cnp.npy_intp* shape, cnp.dtype dtype, bint fortran_order)


cdef View view_array(cnp.ndarray array, Item item):
    cdef View view = View.__new__(View)
    view.owner = array
    view.address = <uintptr_t>cnp.PyArray_DATA(array)
    view.item = item
    view.device = HOST_DEVICE
    view.writeable = cnp.PyArray_ISWRITEABLE(array)
    view.set_rank(cnp.PyArray_NDIM(array))
    for d in range(view.rank):
        view.extents[d] = cnp.PyArray_DIM(array, d)
        view.byte_strides[d] = cnp.PyArray_STRIDE(array, d)
    return view


@cython.final
cdef class NumpyAdapter(Adapter):
    cpdef View view(self, array, stream):
        cdef cnp.ndarray dense = array if cnp.PyArray_Check(array) else np.asarray(array)
        return view_array(dense, item_of(dense.descr))

    cpdef View view_out(self, str name, array, stream):
        if not cnp.PyArray_CheckExact(array) and (not cnp.PyArray_Check(array) or np.ma.isMaskedArray(array)):
            raise ValueError(f"{name} must be a NumPy array, not {type(array).__name__}")
        return self.view(array, stream)

    cpdef View empty(self, int device, tuple shape, Item item, uintptr_t stream):
        cdef cnp.npy_intp[MAX_RANK] extents
        for d in range(len(shape)):
            extents[d] = shape[d]
        dtype = item.numpy_dtype()
        Py_INCREF(dtype)
        return view_array(PyArray_Empty(len(shape), extents, <cnp.dtype>dtype, False), item)

    cdef int allocate_results(self, Call call, Arrays arrays, uintptr_t stream) except -1:
        if call.function != TOPK_GRAD or prod(call.shape) * call.value_item.type.size < FRESH_BYTES:
            return Adapter.allocate_results(self, call, arrays, stream)
        arrays.values = view_array(np.zeros(call.shape, call.value_item.numpy_dtype()), call.value_item)
        arrays.values.is_zeroed = True
        return 0


NUMPY = NumpyAdapter()
