"""Derivatives, and the shapes that batching needs."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pytopk._core.call import Call
from pytopk._core.view import INT32, INT64
from pytopk._jax.program import Placement, run


def _take(source: Any, positions: Any, call: Call, fill: int) -> Any:
    """The items of an array shaped like x at a result's positions, and `fill` at -1."""
    filler = np.array(fill).astype(source.dtype)
    if source.size == 0:
        return jnp.full(positions.shape, filler)
    if call.name == "segmented_topk":
        taken = source[positions]
    elif positions.ndim < source.ndim:
        taken = jnp.take_along_axis(source, jnp.expand_dims(positions, call.axis), call.axis).squeeze(
            call.axis
        )
    else:
        taken = jnp.take_along_axis(source, positions, call.axis)
    return jnp.where(positions >= 0, taken, filler)


def _put(values: Any, indices: Any, call: Call) -> Any:
    """topk_grad in XLA's own terms, which JAX can transpose."""
    n = call.shape[call.axis]
    places = list(jnp.indices(indices.shape, sparse=True))
    signed = indices.astype(int)
    places[call.axis] = jnp.where(signed >= 0, signed, n)
    return jnp.zeros(call.shape, values.dtype).at[tuple(places)].add(values, mode="drop")


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _differentiable(call: Call, placement: Placement, *inputs: Any) -> tuple[Any, ...]:
    return run(call, placement, inputs)


def _jvp(call: Call, placement: Placement, inputs: Any, tangents: Any) -> tuple[Any, Any]:
    results = _differentiable(call, placement, *inputs)
    changes = list(jax.custom_derivatives.zero_from_primal(results))
    if not jnp.issubdtype(results[0].dtype, jnp.floating):
        return results, tuple(changes)
    if call.name == "topk_grad":
        changes[0] = _put(tangents[0], inputs[-1], call)
    else:
        changes[0] = _take(tangents[0], results[1], call, 0)
    return results, tuple(changes)


_differentiable.defjvp(_jvp)


def _call(call: Call, placement: Placement, x: Any, lengths: Any, ks: Any, ids: Any) -> tuple[Any, ...]:
    if call.name == "topk_grad":
        return tuple(_differentiable(call, placement, x, lengths, ks, ids))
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
    results = list(_differentiable(by_position, placement, x, lengths, ks, None))
    if ids is not None:
        assert call.index_item is not None
        results[1] = _take(ids.astype(call.index_item.numpy_dtype()), results[1], by_position, -1)
    return tuple(result.reshape(call.shape) for result in results)


# An empty call does not read its input, which must still decide where the results lie.
compiled_call = jax.jit(_call, static_argnums=(0, 1), keep_unused=True)
