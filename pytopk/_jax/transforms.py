"""Derivatives and batching."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters import ad, batching

from pytopk._core.call import Arrays, Call
from pytopk._core.view import INT32, INT64
from pytopk._jax.program import SELECT, Step


def _take(source: Any, positions: Any, call: Call, fill: int) -> Any:
    """The items of an array shaped like x at a result's positions, and `fill` at -1."""
    filler = np.array(fill).astype(source.dtype)
    if source.size == 0:
        return jnp.full(positions.shape, filler)
    if call.name == "segmented_topk":
        flat = positions.reshape(*source.shape[:-1], positions.shape[-2] * positions.shape[-1])
        taken = jnp.take_along_axis(source, flat, -1).reshape(positions.shape)
    elif positions.ndim < source.ndim:
        taken = jnp.take_along_axis(source, jnp.expand_dims(positions, call.axis), call.axis).squeeze(
            call.axis
        )
    else:
        taken = jnp.take_along_axis(source, positions, call.axis)
    return jnp.where(positions >= 0, taken, filler)


def _put(values: Any, indices: Any, call: Call) -> Any:
    """topk_grad in XLA's own terms, which JAX can transpose."""
    n, indices = call.shape[call.axis], jnp.broadcast_to(indices, values.shape)
    places = list(jnp.indices(indices.shape, sparse=True))
    signed = indices.astype(int)
    places[call.axis] = jnp.where(signed >= 0, signed, n)
    return jnp.zeros(call.shape, values.dtype).at[tuple(places)].add(values, mode="drop")


@functools.partial(jax.jit, static_argnums=0)
def _push_forward(step: Step, tangent: Any, positions: Any) -> Any:
    call, rank = step.call, step.batch_rank
    tangent = jnp.broadcast_to(tangent, call.shape[:rank] + tangent.shape[rank:])
    return _put(tangent, positions, call) if call.name == "topk_grad" else _take(tangent, positions, call, 0)


def _jvp(operands: Sequence[Any], tangents: Sequence[Any], *, step: Step) -> tuple[Any, Any]:
    results = SELECT.bind(*operands, step=step)
    changes = [ad.Zero(jax.typeof(result).to_tangent_aval()) for result in results]
    if jnp.issubdtype(results[0].dtype, jnp.floating):
        positions = operands[-1] if step.call.name == "topk_grad" else results[1]
        changes[0] = _push_forward(step, ad.instantiate_zeros(tangents[0]), positions)
    return results, changes


def _batch(operands: Sequence[Any], dims: Sequence[int | None], *, step: Step) -> tuple[Any, list[int]]:
    pairs, call = list(zip(operands, dims, strict=True)), step.call
    size = next(operand.shape[dim] for operand, dim in pairs if dim is not None)
    operands = [
        each[None] if dim is None else jnp.moveaxis(each, dim, 0) if dim else each for each, dim in pairs
    ]
    batched = call.adapted(call.axis + 1, (size, *call.shape), call.index_item)
    results = SELECT.bind(*operands, step=step._replace(call=batched, batch_rank=step.batch_rank + 1))
    return results, [0] * len(results)


ad.primitive_jvps[SELECT] = _jvp
batching.primitive_batchers[SELECT] = _batch


def _bind(call: Call, home: int, target: int, x: Any, *others: Any) -> list[Any]:
    given = [array for array in others if array is not None]
    step = Step(call, home, target, (True, *(array is not None for array in others)))
    return list(SELECT.bind(x, *given, step=step))


# An empty call does not read its input, which must still decide where the results lie.
@functools.partial(jax.jit, static_argnums=(0, 1, 2), keep_unused=True)
def _run_any(call: Call, home: int, target: int, x: Any, lengths: Any, ks: Any, ids: Any) -> list[Any]:
    if call.name == "topk_grad":
        return _bind(call, home, target, x, lengths, ks, ids)
    axis, shape, index_item = call.axis, call.shape, call.index_item
    if ids is not None:
        ids = jnp.broadcast_to(ids, x.shape)
        index_item = INT32 if x.size < 2**31 else INT64
    if axis < 0:
        x, ids, axis = x.reshape(-1), None if ids is None else ids.reshape(-1), 0
        shape = {"kthvalue": (), "topk_mask": x.shape}.get(call.name, shape)
    if ks is not None:
        ks = jnp.broadcast_to(ks, x.shape[:axis] + x.shape[axis + 1 :])
    by_position = call.adapted(axis, shape, index_item)
    results = _bind(by_position, home, target, x, lengths, ks, None)
    if ids is not None:
        assert call.index_item is not None
        results[1] = _take(ids.astype(call.index_item.numpy_dtype()), results[1], by_position, -1)
    return [result.reshape(call.shape) for result in results]


def run(call: Call, arrays: Arrays, target: int) -> tuple[Any, ...]:
    x, *others = (view and view.owner for view in arrays.inputs)
    # Outside jit, the primitive is quicker to batch than a jitted function, but slower to differentiate.
    is_bare = hasattr(x, "batch_dim") and call.axis >= 0 and all(array is None for array in others)
    return tuple((_bind if is_bare else _run_any)(call, arrays.x.device, target, x, *others))
