"""GPU memory and streams through cuda-python alone, so that tests choose every address and stride."""

import contextlib
import ctypes
import functools
import threading
import weakref

import numpy as np

from support.data import BFLOAT16
from support.layouts import POISON, byte_span


@functools.cache
def driver():
    from cuda.bindings import driver

    return driver


def call(name, *arguments):
    """Calls a driver function and returns its result, or raises."""
    status, *results = getattr(driver(), name)(*arguments)
    if int(status):
        raise RuntimeError(f"{name}: {status!r}")
    return results[0] if len(results) == 1 else results


@functools.cache
def primary_context(ordinal):
    call("cuInit", 0)
    return call("cuDevicePrimaryCtxRetain", call("cuDeviceGet", ordinal))


# Freeing waits for the GPU and breaks a graph capture, so it cannot happen whenever a last reference goes.
_dropped = []


def _free_dropped():
    while _dropped:
        driver().cuMemFree(_dropped.pop())


def activate():
    """Makes the first GPU current, and tells whether its context still works."""
    statuses = [*driver().cuCtxSetCurrent(primary_context(0)), *driver().cuCtxSynchronize()]
    _free_dropped()
    return not any(map(int, statuses))


@contextlib.contextmanager
def current(context):
    call("cuCtxPushCurrent", context)
    try:
        yield
    finally:
        driver().cuCtxPopCurrent()


def synchronize():
    call("cuCtxSynchronize")


class Stream:
    """A stream that is not ordered with the default one."""

    def __init__(self):
        self.raw = call("cuStreamCreate", int(driver().CUstream_flags.CU_STREAM_NON_BLOCKING))
        self.handle = int(self.raw)
        weakref.finalize(self, driver().cuStreamDestroy, self.raw).atexit = False

    def __cuda_stream__(self):
        return 0, self.handle


@functools.cache
def _gate():
    """A word of host memory that the GPU can read, and its address there."""
    address = int(call("cuMemHostAlloc", 4, driver().CU_MEMHOSTALLOC_DEVICEMAP))
    return ctypes.c_uint32.from_address(address), call("cuMemHostGetDevicePointer", address, 0)


@contextlib.contextmanager
def stalled(handle):
    """Holds a stream's work back until the block ends, and fails if the block waits for that work.

    Run the block once beforehand: loading a kernel for the first time may wait for the GPU.
    """
    gate, address = _gate()
    gate.value = 0
    call("cuStreamWaitValue32", driver().CUstream(handle), address, 1, 0)
    rescue = threading.Timer(8, setattr, (gate, "value", 1))  # turns a deadlock into a failure
    rescue.start()
    try:
        yield
        assert not gate.value, "the host waited for the GPU"
    finally:
        gate.value = 1
        rescue.cancel()
        synchronize()


class Memory:
    """An allocation of exactly this size, so that the sanitizer sees any access past its end."""

    def __init__(self, size, ordinal=0):
        self.ordinal = ordinal
        with current(primary_context(ordinal)):
            _free_dropped()
            self.address = int(call("cuMemAlloc", size))
        weakref.finalize(self, _dropped.append, self.address)


class Mirror:
    """The GPU twin of a NumPy array, with the same strides, gaps and alignment.

    With `copy=False` the GPU side starts undefined, and `host` only lends its layout.
    """

    def __init__(self, host, ordinal=0, copy=True):
        self.host = host
        low, self._size = byte_span(host)
        self._low = low
        self.memory = Memory(low % 16 + max(self._size, 1), ordinal)
        self._shift = self.memory.address + low % 16 - low
        if copy:
            self.upload()

    def address(self, view=None):
        """Where `host`, or a view of it, starts on the GPU."""
        return (self.host if view is None else view).ctypes.data + self._shift

    def _copy(self, function, target, source):
        with current(primary_context(self.memory.ordinal)):
            synchronize()
            if self._size:
                call(function, target, source, self._size)
            synchronize()

    def upload(self):
        self._copy("cuMemcpyHtoD", self._low + self._shift, self._low)

    def download(self):
        """Waits for the GPU, overwrites `host` and its gaps, and returns it."""
        self._copy("cuMemcpyDtoH", self._low, self._low + self._shift)
        return self.host

    def export(self, view=None, protocol=None):
        """`host`, or a view of it, as pytopk takes it."""
        return (protocol or protocol_for(self.host.dtype))(self, self.host if view is None else view)


def _interface(mirror, view):
    return {
        "version": 3,
        "shape": view.shape,
        "strides": view.strides,
        "typestr": view.dtype.str,
        "data": (mirror.address(view), not view.flags.writeable),
    }


class InterfaceArray:
    """A bare producer of the CUDA Array Interface."""

    def __init__(self, mirror, view):
        self._memory = mirror.memory
        self.__cuda_array_interface__ = _interface(mirror, view)


class _DLTensorHead(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("type_bits", ctypes.c_uint8),
    )


_DL_CUDA, _DL_BFLOAT = 2, 4
_VERSIONED_HEADER_BYTES = 32
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Disguise:
    """Lets NumPy describe GPU memory, which it must never read."""

    def __init__(self, mirror, view):
        self._memory = mirror.memory
        self.__array_interface__ = _interface(mirror, view.view("u2") if view.dtype == BFLOAT16 else view)


class DLPackArray:
    """A bare DLPack producer: NumPy builds the capsule, and its device and type are then put right."""

    def __init__(self, mirror, view):
        self._disguise = _Disguise(mirror, view)
        self._is_bfloat = view.dtype == BFLOAT16
        self._device = (_DL_CUDA, mirror.memory.ordinal)

    def __dlpack_device__(self):
        return self._device

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        capsule = np.asarray(self._disguise).__dlpack__(max_version=max_version)
        if max_version and max_version[0] >= 1:
            address = _capsule_pointer(capsule, b"dltensor_versioned") + _VERSIONED_HEADER_BYTES
        else:
            address = _capsule_pointer(capsule, b"dltensor")
        tensor = _DLTensorHead.from_address(address)
        tensor.device_type, tensor.device_id = self._device
        if self._is_bfloat:
            tensor.type_code = _DL_BFLOAT
        return capsule


def _address_and_twin(array):
    """Where a packed DLPack result lies, and an empty NumPy array like it."""
    capsule = array.__dlpack__()
    tensor = _DLTensorHead.from_address(_capsule_pointer(capsule, b"dltensor"))
    kind = {0: "i", 1: "u", 2: "f", 6: "b"}.get(tensor.type_code)
    return tensor.data, np.empty(array.shape, f"{kind}{tensor.type_bits // 8}" if kind else BFLOAT16)


def take_result(array):
    """Moves a packed DLPack result to the host, and poisons it, lest the next call inherit the answer."""
    address, host = _address_and_twin(array)
    synchronize()
    if host.size:
        call("cuMemcpyDtoH", host.ctypes.data, address, host.nbytes)
        call("cuMemsetD8", address, POISON, host.nbytes)
        synchronize()
    return host


def gather_results(arrays):
    """Copies any number of them to the host, with one wait. They must be complete."""
    located = list(map(_address_and_twin, arrays))
    starts = np.cumsum([0, *(-(-twin.nbytes // 8) * 8 for _, twin in located)])
    mirror = Mirror(np.empty(starts[-1], np.uint8), copy=False)
    results = []
    for (address, twin), start in zip(located, starts, strict=False):
        results.append(np.ndarray(twin.shape, twin.dtype, mirror.host, start))
        if twin.size:
            call("cuMemcpyDtoDAsync", mirror.address(results[-1]), address, twin.nbytes, 0)
    mirror.download()
    return results


def pooled_bytes():
    """What this process holds of the driver's stream-ordered pool on the first GPU."""
    synchronize()
    used = driver().CUmemPool_attribute.CU_MEMPOOL_ATTR_USED_MEM_CURRENT
    return int(call("cuMemPoolGetAttribute", call("cuDeviceGetMemPool", call("cuDeviceGet", 0)), used))


def protocol_for(dtype):
    """Only DLPack can name bfloat16; only the array interface has byte order and strides in bytes."""
    return DLPackArray if dtype == BFLOAT16 else InterfaceArray
