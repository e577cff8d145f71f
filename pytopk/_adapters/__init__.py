"""One adapter for each array library. Each is loaded when the first of its arrays is passed."""

import functools
import sys

import numpy as np

from pytopk._adapters.base import Adapter
from pytopk._adapters.foreign_arrays import FOREIGN, is_producer
from pytopk._adapters.numpy_arrays import NUMPY
from pytopk._core.lazy import refuse_lazy

ADAPTERS_BY_TYPE: dict[type, Adapter] = {np.ndarray: NUMPY}
_ARRAY_TYPES = (("numpy", "ndarray"), ("cupy", "ndarray"), ("jax", "Array"), ("jax.core", "Tracer"))


def _is_instance(x: object, module: str, name: str) -> bool:
    return isinstance(x, getattr(sys.modules.get(module), name, ()))


def is_dask_array(x: object) -> bool:
    return _is_instance(x, "dask.array", "Array")


@functools.cache
def adapter_of_library(name: str) -> Adapter:
    """By `Adapter.library`. It imports that library."""
    if name == "torch":
        from pytopk._adapters.torch_tensors import TORCH

        return TORCH
    if name == "cupy":
        from pytopk._adapters.cupy_arrays import CUPY

        return CUPY
    if name == "jax":
        from pytopk._adapters.jax_arrays import JAX

        return JAX
    return {"numpy": NUMPY, "dlpack": FOREIGN}[name]


def _library_adapter(x: object) -> Adapter | None:
    if _is_instance(x, "numpy.ma", "MaskedArray"):
        raise TypeError("x is a masked array, which is not supported; pass its filled(value)")
    if hasattr(x, "todense"):
        raise TypeError(f"x is a sparse {type(x).__name__}, which is not supported; pass its todense()")
    if _is_instance(x, "torch", "Tensor"):
        from pytopk._adapters.torch_tensors import adapter_for_type

        return adapter_for_type(type(x))
    for module, array_type in _ARRAY_TYPES:
        if _is_instance(x, module, array_type):
            return adapter_of_library(module.partition(".")[0])
    # Whether an array of a Dask-aware type is lazy must be asked of each.
    return FOREIGN if hasattr(type(x), "__dlpack__") and not hasattr(x, "__dask_graph__") else None


def find_adapter(x: object) -> Adapter:
    """For a type that is not in ADAPTERS_BY_TYPE, which it joins if its type alone tells its adapter."""
    refuse_lazy("x", x)
    if type(x) in (list, tuple):
        return NUMPY
    adapter = _library_adapter(x)
    if adapter is None:
        return FOREIGN if is_producer(x) else NUMPY
    ADAPTERS_BY_TYPE[type(x)] = adapter
    return adapter
