from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from pytopk._core.view cimport View


cdef extern from "dlpack.h" nogil:
    ctypedef enum DLDeviceType:
        kDLCPU
        kDLCUDA
        kDLCUDAHost
        kDLCUDAManaged

    enum:
        kDLInt
        kDLUInt
        kDLFloat
        kDLBfloat
        kDLBool
        DLPACK_MAJOR_VERSION
        DLPACK_FLAG_BITMASK_READ_ONLY

    ctypedef struct DLDevice:
        DLDeviceType device_type
        int32_t device_id

    ctypedef struct DLDataType:
        uint8_t code
        uint8_t bits
        uint16_t lanes

    ctypedef struct DLTensor:
        void* data
        DLDevice device
        int32_t ndim
        DLDataType dtype
        int64_t* shape
        int64_t* strides
        uint64_t byte_offset

    ctypedef struct DLManagedTensor:
        DLTensor dl_tensor
        void* manager_ctx
        void (*deleter)(DLManagedTensor*) noexcept

    ctypedef struct DLPackVersion:
        uint32_t major

    ctypedef struct DLManagedTensorVersioned:
        DLPackVersion version
        uint64_t flags
        DLTensor dl_tensor

    ctypedef struct DLPackExchangeAPI:
        int (*dltensor_from_py_object_no_sync)(void* array, DLTensor* out) except -1
        int (*current_work_stream)(DLDeviceType device_type, int32_t device_id, void** out) except -1


cpdef int device_of(int device_type, int device_id) except -2
cdef View view_tensor(owner, const DLTensor* tensor)
