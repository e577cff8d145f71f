"""A call as a step of an XLA program, on its buffers and stream."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from pytopk._core import engine
from pytopk._core.call import Arrays, Call
from pytopk._core.view import HOST, NO_MEMORY, View, item_of
from pytopk._jax.handler import HANDLERS, add_step

Placement = tuple[int, int]  # the device of x when the call was traced, and the one that is to do the work

for platform, handler in HANDLERS.items():
    jax.ffi.register_ffi_target("pytopk", handler, platform)


def layout_of(array: Any, device: int) -> View:
    return View(array, NO_MEMORY, array.shape, None, item_of(array.dtype), device)


def _varying_with(inputs: Sequence[Any], result: Any) -> Any:
    """Tells shard_map that the result differs wherever an input does. XLA compiles this to nothing."""
    for array in inputs:
        result = jax.numpy.where(array[..., :0].any(), result, result)
    return result


def run(call: Call, placement: Placement, inputs: Sequence[Any]) -> tuple[Any, ...]:
    """The call must have an axis, and its inputs their full rank, so that vmap can add one in front."""
    home, device = placement
    layouts = [None if array is None else layout_of(array, home) for array in inputs]
    scratch_bytes = 0
    if device == home != HOST:
        scratch_bytes = engine.explain(call, Arrays(layouts), device).scratch_bytes
    outputs = [jax.ShapeDtypeStruct(call.shape, item.numpy_dtype()) for item in call.items]
    outputs.append(jax.ShapeDtypeStruct((scratch_bytes,), np.uint8))
    step = add_step(call, placement, [None if each is None else each.item for each in layouts])
    given = [array for array in inputs if array is not None]
    results = jax.ffi.ffi_call("pytopk", outputs, vmap_method="expand_dims")(*given, step=step)[:-1]
    return tuple(_varying_with(given, result) for result in results)
