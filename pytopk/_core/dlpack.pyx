"""Between DLPack's tensors and views."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_New
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport uintptr_t

from pytopk._core.native cimport Kind
from pytopk._core.view cimport HOST_DEVICE, Item, bool_item, find_item, refuse_item

CUDA_DEVICE_TYPE = <int>kDLCUDA

# Indexed by Kind.
cdef int[4] TYPE_CODES = [kDLUInt, kDLInt, kDLFloat, kDLBfloat]


cpdef int device_of(int device_type, int device_id) except -2:
    if device_type in (kDLCPU, kDLCUDAHost):
        return HOST_DEVICE
    if device_type in (kDLCUDA, kDLCUDAManaged):
        return device_id
    raise TypeError(f"x is on DLPack device type {device_type}; only the CPU and CUDA GPUs are supported")


cdef Item item_of_type(DLDataType dtype):
    cdef Item item = None
    if dtype.lanes == 1 and dtype.bits % 8 == 0:
        if dtype.code == kDLBool and dtype.bits == 8:
            return bool_item()
        for kind in range(4):
            if dtype.code == TYPE_CODES[kind]:
                item = find_item(<Kind>kind, dtype.bits // 8, False)
    if item is None:
        refuse_item(f"(DLPack code {dtype.code}, {dtype.bits} bits, {dtype.lanes} lanes)")
    return item


cdef View view_tensor(owner, const DLTensor* tensor):
    cdef View view = View.__new__(View)
    view.owner = owner
    view.address = <uintptr_t>tensor.data + tensor.byte_offset
    view.device = device_of(tensor.device.device_type, tensor.device.device_id)
    view.item = item_of_type(tensor.dtype)
    view.writeable = True
    view.set_rank(tensor.ndim)
    for d in range(view.rank):
        view.extents[d] = tensor.shape[d]
    if tensor.strides == NULL:
        view.set_packed_strides()
    else:
        for d in range(view.rank):
            view.byte_strides[d] = tensor.strides[d] * view.item.type.size
    if tensor.data == NULL and view.count_items() > 0:
        raise TypeError("x has no memory behind it")
    return view


def view_capsule(capsule):
    """The capsule is kept, not consumed, so its own destructor releases the tensor."""
    if PyCapsule_IsValid(capsule, "dltensor"):
        return view_tensor(capsule, &(<DLManagedTensor*>PyCapsule_GetPointer(capsule, "dltensor")).dl_tensor)
    managed = <DLManagedTensorVersioned*>PyCapsule_GetPointer(capsule, "dltensor_versioned")
    if managed.version.major != DLPACK_MAJOR_VERSION:
        raise TypeError(f"x uses the unsupported DLPack version {managed.version.major}")
    cdef View view = view_tensor(capsule, &managed.dl_tensor)
    view.writeable = not managed.flags & DLPACK_FLAG_BITMASK_READ_ONLY
    return view


cdef void delete_tensor(DLManagedTensor* managed) noexcept with gil:
    Py_DECREF(<object>managed.manager_ctx)
    PyMem_Free(managed)


cdef void delete_unconsumed(capsule) noexcept:
    if PyCapsule_IsValid(capsule, "dltensor"):
        delete_tensor(<DLManagedTensor*>PyCapsule_GetPointer(capsule, "dltensor"))


def export_capsule(View view):
    """A capsule of a view of GPU memory in the machine's byte order."""
    cdef int size = view.item.type.size
    managed = <DLManagedTensor*>PyMem_Malloc(sizeof(DLManagedTensor) + view.rank * sizeof(int64_t))
    if managed == NULL:
        raise MemoryError
    strides = <int64_t*>(managed + 1)
    for d in range(view.rank):
        strides[d] = view.byte_strides[d] // size
    cdef int code = <int>kDLBool if view.item is bool_item() else TYPE_CODES[<int>view.item.type.kind]
    managed.dl_tensor = DLTensor(
        <void*>view.address, DLDevice(kDLCUDA, view.device), view.rank, DLDataType(code, 8 * size, 1),
        view.extents, strides, 0,
    )
    Py_INCREF(view)
    managed.manager_ctx = <void*>view
    managed.deleter = delete_tensor
    return PyCapsule_New(managed, "dltensor", delete_unconsumed)
