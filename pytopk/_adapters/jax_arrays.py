"""JAX arrays and tracers."""

import functools
from typing import Any

import jax
import numpy as np

from pytopk._adapters.base import Adapter
from pytopk._adapters.foreign_arrays import FOREIGN
from pytopk._adapters.numpy_arrays import NUMPY
from pytopk._core.call import Arrays, Call
from pytopk._core.view import HOST, INT32, INT64, Item, View
from pytopk._jax.program import layout_of
from pytopk._jax.transforms import run


@functools.lru_cache(64)
def _home(sharding: Any) -> int:
    """A tracer has no sharding yet, so it is taken to be on the default device."""
    devices = jax.local_devices() if sharding is None else sharding.addressable_devices
    device = min(devices, key=lambda device: device.id)
    if device.platform == "cpu":
        return HOST
    if "cuda" not in device.client.platform_version.lower():
        raise TypeError(f"x is on {device!r}; only the CPU and CUDA GPUs are supported")
    return int(device.local_hardware_id)


def _as_jax_holds(name: str, host: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """JAX itself would narrow 64-bit integers in silence."""
    if host.dtype.kind not in "iu":
        return host
    if name == "lengths":  # they are clamped anyway
        most = min(np.iinfo(host.dtype).max, np.iinfo(jax.dtypes.canonicalize_dtype(int)).max)
        host = np.asarray(host.clip(0, most))
    narrowed = host.astype(jax.dtypes.canonicalize_dtype(host.dtype.newbyteorder("=")), copy=False)
    if narrowed.itemsize < host.itemsize and (narrowed != host).any():
        raise ValueError(f"{name} has values that need JAX's 64-bit mode: set jax_enable_x64")
    return narrowed


class JaxAdapter(Adapter):
    library = "jax"

    def __init__(self) -> None:
        self.places_inputs = True

    def view(self, array: Any, stream: int | None) -> View:
        if stream is not None:
            raise ValueError("stream cannot be given for a JAX array, which runs on XLA's stream")
        traced = isinstance(array, jax.core.Tracer)
        view = layout_of(array, _home(None if traced else array.sharding))
        view.traced = traced
        return view

    def view_integers(self, name: str, array: Any, stream: int | None) -> View:
        if isinstance(array, (list, tuple)) and any(
            isinstance(each, jax.Array) for each in jax.tree.leaves(array)
        ):
            array = jax.numpy.asarray(array)
        if isinstance(array, jax.Array):
            view = self.view(array, stream)
            return view if view.traced or view.device != HOST else NUMPY.view(np.asarray(array), stream)
        return NUMPY.view(_as_jax_holds(name, np.asarray(array)), stream)

    def view_out(self, name: str, array: Any, stream: int | None) -> View:
        raise ValueError("out cannot be given for a JAX array, since they are immutable")

    def index_item(self, requested: Item | None) -> Item:
        if jax.config.jax_enable_x64:
            return requested or INT64
        if requested is INT64:
            raise ValueError("index_dtype=int64 needs JAX's 64-bit mode: set jax_enable_x64")
        return INT32

    def on_memory(self) -> Adapter:
        return FOREIGN

    def adopt(self, result: Any) -> Any:
        if isinstance(result, np.ndarray):
            return jax.device_put(result, jax.local_devices(backend="cpu")[0])
        return jax.dlpack.from_dlpack(result)

    def select(self, call: Call, arrays: Arrays, device: int, stream: int | None) -> tuple[Any, ...]:
        return run(call, arrays, device)


JAX = JaxAdapter()
