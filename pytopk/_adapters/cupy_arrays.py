"""CuPy arrays."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import cupy

from pytopk._adapters.base import Adapter
from pytopk._core.view import Item, View, item_of
from pytopk._cuda import memory, streams


def _view(array: Any, item: Item, stream: int) -> View:
    return View(array, array.data.ptr, array.shape, array.strides, item, array.data.device_id, stream)


class CupyAdapter(Adapter):
    library = "cupy"

    def view(self, array: Any, stream: int | None) -> View:
        if cupy.cuda.runtime.is_hip:
            raise TypeError("x is on a ROCm GPU; only the CPU and CUDA GPUs are supported")
        return _view(array, item_of(array.dtype), cupy.cuda.get_current_stream(array.data.device_id).ptr)

    def view_out(self, name: str, array: Any, stream: int | None) -> View:
        if not isinstance(array, cupy.ndarray):
            raise ValueError(f"{name} must be a CuPy array, not {type(array).__name__}")
        return self.view(array, stream)

    def empty(self, device: int, shape: tuple[int, ...], item: Item, stream: int) -> View:
        return _view(cupy.ndarray(shape, item.numpy_dtype()), item, stream)

    def scratch(self, device: int, size: int, stream: int) -> View:
        # CuPy's pool knows nothing of graphs: it would hand out memory that every replay overwrites.
        # From the driver's pool, the scratch becomes part of the graph.
        if stream > streams.LEGACY and cupy.cuda.runtime.streamIsCapturing(stream):
            return memory.scratch(device, size, stream)
        return super().scratch(device, size, stream)

    def is_ready_for(self, device: int) -> bool:
        return bool(cupy.cuda.runtime.getDevice() == device)

    def current_stream(self, device: int) -> Any:
        return cupy.cuda.get_current_stream(device)

    def allocating_on(self, device: int, stream: int) -> AbstractContextManager[object]:
        handle = 0 if stream == streams.LEGACY else stream  # as CuPy's pool knows it
        if handle == cupy.cuda.get_current_stream(device).ptr:
            return nullcontext()
        # The base class of CuPy's streams wraps a handle without owning it; ExternalStream is deprecated.
        scope: AbstractContextManager[object] = cupy.cuda.stream._BaseStream(handle, device)
        return scope


CUPY = CupyAdapter()
