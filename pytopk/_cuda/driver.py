"""The CUDA driver, loaded at first use, with errors as exceptions."""

import functools
import threading
from typing import Any


@functools.cache
def api() -> Any:
    from cuda.bindings import driver

    driver.cuInit(0)  # if it fails, so does the call that follows
    return driver


def call(name: str, *arguments: object) -> Any:
    """Calls a driver function and returns its result, if it has one."""
    status, *results = getattr(api(), name)(*arguments)
    if status:
        error = MemoryError if status == api().CUresult.CUDA_ERROR_OUT_OF_MEMORY else RuntimeError
        raise error(f"{name} failed with {status.name}")
    return results[0] if results else None


@functools.cache
def primary_context(device: int) -> Any:
    return call("cuDevicePrimaryCtxRetain", call("cuDeviceGet", device))


class _Entered(threading.local):
    device: int | None = None


_entered = _Entered()


class context:
    """Makes a GPU current, for PyTorch and CuPy too, without creating a context on any other.

    Within another on the same GPU it calls nothing, since that would be most of a small call's time.
    """

    def __init__(self, device: int) -> None:
        self._device = device

    def __enter__(self) -> None:
        self._outer = _entered.device
        if self._outer != self._device:
            _entered.device = None  # for a finalizer that may run meanwhile
            call("cuCtxPushCurrent", primary_context(self._device))
            # In any other mode, a wait or an allocation breaks any graph capture, even on another thread.
            relaxed = api().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
            self._mode = call("cuThreadExchangeStreamCaptureMode", relaxed)
            _entered.device = self._device

    def __exit__(self, *_: object) -> None:
        if self._outer != self._device:
            _entered.device = None
            call("cuThreadExchangeStreamCaptureMode", self._mode)
            call("cuCtxPopCurrent")
            _entered.device = self._outer


def current_device() -> int:
    """The GPU of this thread's context, or else the first."""
    return int(call("cuCtxGetDevice")) if int(call("cuCtxGetCurrent")) else 0


def device_at(address: int) -> int:
    ordinal = api().CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(call("cuPointerGetAttribute", ordinal, address))
