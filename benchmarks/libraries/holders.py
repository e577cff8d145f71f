"""How each array library holds a call's arrays, and goes its usual way with them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from libraries.ways import JaxWays, NumPyWays, TorchWays


def each_array(function, arrays):
    """Maps an array, or those of any nested tuples."""
    return (
        tuple(each_array(function, each) for each in arrays)
        if isinstance(arrays, tuple)
        else function(arrays)
    )


def _unchanged(value):
    return value


class Library(NamedTuple):
    place: Callable  # a NumPy array in it
    ways: NumPyWays
    prepare: Callable = _unchanged  # makes one of those ways a function of this library's arrays
    wait: Callable = _unchanged  # for a result
    device: str | None = None  # where pytopk is told to run


def _converting(convert, deliver=None):
    """For what has no ways of its own."""

    def prepare(way):
        def converted(*arrays):
            result = way(*each_array(convert, arrays))
            return each_array(deliver, result) if deliver else result

        return converted

    return prepare


class _Bare:
    """Shows nothing of an array but DLPack."""

    def __init__(self, array):
        self._array = array

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)


def _jax(platform):
    import jax

    device = jax.devices(platform)[0]
    return Library(lambda x: jax.device_put(x, device), JaxWays(jax), jax.jit, jax.block_until_ready)


def on_cpu():
    ways = NumPyWays(np)
    return {
        "NumPy": Library(_unchanged, ways),
        "lists": Library(np.ndarray.tolist, ways, _converting(np.asarray)),
        "PyTorch": Library(torch.from_numpy, TorchWays()),
        "JAX": _jax("cpu"),
        "DLPack": Library(_Bare, ways, _converting(np.from_dlpack)),
    }


def on_cuda():
    import cupy

    def upload(x):
        return torch.from_numpy(x).cuda()

    def wait(_):
        torch.cuda.synchronize()

    ways = TorchWays()
    return {
        "PyTorch": Library(upload, ways, wait=wait),
        "CuPy": Library(cupy.asarray, NumPyWays(cupy), wait=wait),
        "JAX": _jax("cuda"),
        "DLPack": Library(lambda x: _Bare(cupy.asarray(x)), ways, _converting(torch.from_dlpack), wait),
        "NumPy": Library(_unchanged, ways, _converting(upload, lambda x: x.cpu().numpy()), device="cuda"),
    }
