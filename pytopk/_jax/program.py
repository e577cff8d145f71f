"""A call as a step of an XLA program, on its buffers and stream."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from pytopk._core import engine
from pytopk._core.call import Arrays, Call
from pytopk._core.dlpack import view_capsule
from pytopk._core.view import HOST, NO_MEMORY, View, item_of
from pytopk._cuda import memory, staging, streams


class Placement(NamedTuple):
    home: int
    """Where x was when the call was traced."""
    device: int
    """Where the work is to be done."""


class _Reserve(NamedTuple):
    """Scratch that XLA has set aside."""

    view: View

    def scratch(self, device: int, size: int, stream: int) -> View:
        # The program may be batched, or run on another kind of GPU than it was traced for.
        return self.view if size <= self.view.nbytes else memory.scratch(device, size, stream)


def layout_of(array: Any, device: int) -> View:
    return View(array, NO_MEMORY, array.shape, None, item_of(array.dtype), device)


def _view(buffer: Any, batch: tuple[int, ...] = ()) -> View:
    """Under vmap, an input that is not mapped has a batch of 1."""
    view = view_capsule(buffer.__dlpack__())
    if view.shape[: len(batch)] == batch:
        return view
    strides = [0 if extent == 1 else stride for extent, stride in zip(view.shape, view.strides, strict=True)]
    return View(view, view.address, batch + view.shape[len(batch) :], strides, view.item, view.device)


def run(call: Call, placement: Placement, inputs: Sequence[Any]) -> tuple[Any, ...]:
    """The call must have an axis, and its inputs their full rank, so that vmap can add one in front."""
    home, device = placement

    def callback(context: Any, outputs: Any, *operands: Any) -> None:
        *results, reserved = map(_view, outputs)
        shape = results[0].shape
        batch = shape[: len(shape) - len(call.shape)]
        batched = call.adapted(call.axis + len(batch), shape, call.index_item)
        if batched.is_empty:
            return
        arrays = Arrays([None if each is None else _view(each, batch) for each in operands], results)
        stream = streams.PER_THREAD if arrays.x.device == HOST else context.stream
        if device in (home, arrays.x.device):
            engine.run(batched, arrays, stream, _Reserve(reserved))
        else:
            staging.run_on(device, batched, arrays, stream)

    scratch_bytes = 0
    if device == home != HOST:
        layouts = Arrays([None if array is None else layout_of(array, home) for array in inputs])
        scratch_bytes = engine.explain(call, layouts, device).scratch_bytes
    outputs = [jax.ShapeDtypeStruct(call.shape, item.numpy_dtype()) for item in call.items]
    outputs.append(jax.ShapeDtypeStruct((scratch_bytes,), np.uint8))
    return tuple(buffer_callback(callback, outputs, vmap_method="expand_dims")(*inputs)[:-1])
