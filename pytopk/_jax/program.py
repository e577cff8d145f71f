"""A call as a step of an XLA program, on its buffers and stream."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from pytopk._core import engine
from pytopk._core.call import Arrays, Call
from pytopk._core.dlpack import view_capsule
from pytopk._core.view import HOST, NO_MEMORY, View, item_of
from pytopk._cuda import memory, staging, streams

Placement = tuple[int, int]  # the device of x when the call was traced, and the one that is to do the work


class _Reserve:
    """Scratch that XLA has set aside."""

    def __init__(self, buffer: Any) -> None:
        self._buffer = buffer

    def scratch(self, device: int, size: int, stream: int) -> View:
        reserved = view_capsule(self._buffer.__dlpack__())
        # The program may be batched, or run on another kind of GPU than it was traced for.
        return reserved if size <= reserved.nbytes else memory.scratch(device, size, stream)


def layout_of(array: Any, device: int) -> View:
    return View(array, NO_MEMORY, array.shape, None, item_of(array.dtype), device)


def _batched(call: Call, inputs: list[View | None], results: list[View]) -> tuple[Call, list[View | None]]:
    """Under vmap the arrays have more dimensions in front, of extent 1 for an input that is not mapped."""
    shape = results[0].shape
    batch = shape[: len(shape) - len(call.shape)]

    def broadcast(view: View) -> View:
        strides = [stride * (extent != 1) for extent, stride in zip(view.shape, view.strides, strict=True)]
        return View(view, view.address, batch + view.shape[len(batch) :], strides, view.item, view.device)

    return call.adapted(call.axis + len(batch), shape, call.index_item), [
        view and broadcast(view) for view in inputs
    ]


def _varying_with(inputs: Sequence[Any], result: Any) -> Any:
    """Tells shard_map that the result differs wherever an input does. XLA compiles this to nothing."""
    for array in inputs:
        if array is not None:
            result = jax.numpy.where(array[..., :0].any(), result, result)
    return result


def run(call: Call, placement: Placement, inputs: Sequence[Any]) -> tuple[Any, ...]:
    """The call must have an axis, and its inputs their full rank, so that vmap can add one in front."""
    home, device = placement

    def callback(context: Any, outputs: Any, *operands: Any) -> None:
        results = [view_capsule(buffer.__dlpack__()) for buffer in outputs[:-1]]
        views = [None if buffer is None else view_capsule(buffer.__dlpack__()) for buffer in operands]
        actual, views = (call, views) if results[0].shape == call.shape else _batched(call, views, results)
        if actual.is_empty:
            return
        arrays = Arrays(views, results)
        stream = streams.PER_THREAD if arrays.x.device == HOST else context.stream
        if device in (home, arrays.x.device):
            engine.run(actual, arrays, stream, _Reserve(outputs[-1]))
        else:
            staging.run_on(device, actual, arrays, stream)

    scratch_bytes = 0
    if device == home != HOST:
        layouts = Arrays([None if array is None else layout_of(array, home) for array in inputs])
        scratch_bytes = engine.explain(call, layouts, device).scratch_bytes
    outputs = [jax.ShapeDtypeStruct(call.shape, item.numpy_dtype()) for item in call.items]
    outputs.append(jax.ShapeDtypeStruct((scratch_bytes,), np.uint8))
    results = buffer_callback(callback, outputs, vmap_method="expand_dims")(*inputs)[:-1]
    return tuple(_varying_with(inputs, result) for result in results)
