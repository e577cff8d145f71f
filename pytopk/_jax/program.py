"""A call as a primitive of JAX, and as a step of an XLA program, on its buffers and stream."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir

from pytopk._core import engine
from pytopk._core.call import Arrays, Call
from pytopk._core.view import HOST, NO_MEMORY, View, item_of
from pytopk._jax.handler import HANDLERS, add_step


class Step(NamedTuple):
    """The call must have an axis, and its inputs their full rank, so that vmap can add one in front."""

    call: Call
    home: int  # the device of x when the call was traced
    target: int  # the one that is to do the work
    given: tuple[bool, ...]  # which of x, lengths, ks and ids are operands
    batch_rank: int = 0  # dimensions that vmap has put in front, of extent 1 in an unmapped operand


def layout_of(array: Any, device: int, batch: tuple[int, ...] = ()) -> View:
    return View(array, NO_MEMORY, batch + array.shape[len(batch) :], None, item_of(array.dtype), device)


def _array_like(x: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    """The type of an array that is whole on each device, and under shard_map varies as x does."""
    whole = x.sharding.update(spec=jax.sharding.PartitionSpec())
    return x.update(shape=shape, dtype=dtype, weak_type=False, sharding=whole)


def _result_types(x: Any, *others: Any, step: Step) -> list[Any]:
    if others:  # the results vary wherever any operand does, as this would
        (x,) = jax.make_jaxpr(lambda *operands: sum(each.any() for each in operands))(x, *others).out_avals
    return [_array_like(x, step.call.shape, item.numpy_dtype()) for item in step.call.items]


def _lower(context: Any, *operands: Any, step: Step) -> Sequence[Any]:
    types, batch = iter(context.avals_in), step.call.shape[: step.batch_rank]
    layouts = [layout_of(next(types), step.home, batch) if is_given else None for is_given in step.given]
    outputs = list(context.avals_out)
    if step.target == step.home != HOST:
        size = engine.explain(step.call, Arrays(layouts), step.target).scratch_bytes
        outputs += [_array_like(outputs[0], (size,), np.uint8)] if size else []
    # The handler takes the GIL. Unless JAX knows that, it may wait for the program while holding it.
    context.module_context.add_host_callback(_lower)
    description = add_step(step, [None if each is None else each.item for each in layouts])
    results = jax.ffi.ffi_lowering("pytopk")(context.replace(avals_out=outputs), *operands, step=description)
    return list(results)[: len(context.avals_out)]


@functools.partial(jax.jit, static_argnums=0)
def _program(step: Step, *operands: Any) -> Any:
    return SELECT.bind(*operands, step=step)


def _run(*operands: Any, step: Step) -> Any:
    with jax.disable_jit(False):
        return _program(step, *operands)


SELECT = Primitive("pytopk")
SELECT.multiple_results = True
SELECT.def_abstract_eval(_result_types)
SELECT.def_impl(_run)
mlir.register_lowering(SELECT, _lower)
for platform, handler in HANDLERS.items():
    jax.ffi.register_ffi_target("pytopk", handler, platform)
