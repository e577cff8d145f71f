"""Any other producer of DLPack or the CUDA Array Interface."""

from typing import Any

import numpy as np

from pytopk._adapters.base import Adapter
from pytopk._adapters.numpy_arrays import NUMPY
from pytopk._core import dlpack
from pytopk._core.view import HOST, Item, View, item_of
from pytopk._cuda import driver, memory, streams
from pytopk._cuda.events import Event


def is_producer(x: object) -> bool:
    return hasattr(x, "__dlpack__") or hasattr(x, "__cuda_array_interface__")


class DeviceArray:
    """A result on the GPU. Pass it to an array library's ``from_dlpack``, which takes it without a copy."""

    def __init__(self, view: View) -> None:
        self._view = view
        self.shape = view.shape
        self._filled: Event | None = None
        if view.stream != streams.LEGACY:  # which is never destroyed, and so can be asked later
            self._filled = Event(view.stream)
            view.owner.outlive_stream(self._filled)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self._view.item}, device='cuda:{self._view.device}')"

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA_DEVICE_TYPE, self._view.device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError(f"{self!r} can only be exported in place")
        consumer = stream or streams.LEGACY
        # -1 is DLPack's way to ask for no ordering.
        if consumer != -1 and (self._filled or consumer != streams.LEGACY):
            with driver.context(self._view.device):
                (self._filled or Event(streams.LEGACY)).precede(consumer)
        return dlpack.export_capsule(self._view)


def _view_dlpack(array: Any, stream: int) -> View:
    on_host = dlpack.device_of(*array.__dlpack_device__()) == HOST
    ordering = {} if on_host else {"stream": stream}
    try:
        capsule = array.__dlpack__(max_version=(1, 0), **ordering)
    except TypeError:  # the standard's way to find a producer from before version 1
        capsule = array.__dlpack__(**ordering)
    view = dlpack.view_capsule(capsule)
    view.stream = stream
    return view


def _view_cuda_interface(array: Any, stream: int) -> View:
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise TypeError("x has a mask, which is not supported")
    item = item_of(np.dtype(interface["typestr"]))
    address, read_only = interface["data"]
    device = driver.device_at(address) if address else driver.current_device()
    layout = interface["shape"], interface.get("strides")
    return View(array, address, *layout, item, device, interface.get("stream") or stream, not read_only)


class ForeignAdapter(Adapter):
    library = "dlpack"
    frees_in_stream_order = False

    def view(self, array: Any, stream: int | None) -> View:
        read = _view_dlpack if hasattr(array, "__dlpack__") else _view_cuda_interface
        return read(array, stream or streams.LEGACY)

    def view_out(self, name: str, array: Any, stream: int | None) -> View:
        if not is_producer(array):
            raise ValueError(f"{name} must support DLPack or the CUDA Array Interface, unlike {type(array)}")
        return self.view(array, stream)

    def empty(self, device: int, shape: tuple[int, ...], item: Item, stream: int) -> View:
        if device == HOST:
            return NUMPY.empty(device, shape, item, stream)
        if item.byte_swapped:
            raise TypeError(f"x has dtype {item}, which a DLPack result cannot have; pass out")
        if streams.is_capturing(stream):
            raise ValueError("out is needed to capture a call on an array that has no allocator to lend")
        return memory.empty(device, shape, item, stream)

    def scratch(self, device: int, size: int, stream: int) -> View:
        return memory.scratch(device, size, stream)

    def to_array(self, result: View) -> Any:
        return result.owner if result.device == HOST else DeviceArray(result)


FOREIGN = ForeignAdapter()
