"""From a request with a traced tensor to the operators. Sizes may be symbolic, so those check them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_any

from pytopk._core.options import parse_axis, parse_flag, parse_index_dtype, parse_integer, parse_ordering
from pytopk._core.results import TopK
from pytopk._core.rules import check_ids_shape, check_offsets_shape, item_for_ids
from pytopk._core.view import HOST, View
from pytopk._request import Request
from pytopk._torch.operators import SELECTIONS, TopKGrad


def _stacked(nest: Any) -> Tensor:
    """Keeps the sizes in a list, which torch.jit.trace gives as tensors, in its record."""
    return torch.stack([*map(_stacked, nest)]) if isinstance(nest, (list, tuple)) else torch.as_tensor(nest)


def _tensor(given: Any, view: View | None) -> Any:
    if view is None:
        return None
    if isinstance(given, Tensor):
        return given
    if torch.jit.is_tracing() and tree_any(torch.is_tensor, given):
        return _stacked(given)
    if view.device != HOST:
        return torch.from_dlpack(given) if hasattr(given, "__dlpack__") else torch.as_tensor(given)
    return torch.from_numpy(np.array(view.as_words().view(view.item.numpy_dtype()), view.item.name))


def _count(name: str, value: Any) -> Any:
    if type(value) is int:
        return value
    if isinstance(value, Tensor) and value.ndim == 0:
        if torch.jit.is_tracing() and not (value.is_floating_point() or value.dtype == torch.bool):
            return value
        value = value.item()
    return value if isinstance(value, torch.SymInt) else parse_integer(name, value)


def _axis_from_end(axis: Any, rank: int) -> int:
    number = parse_axis(axis, rank)
    return -1 if axis is None else number - rank


def _labels(request: Request, positions: Tensor, axis: int) -> Tensor:
    view, x = request.arrays.ids, request.x
    assert view is not None
    ids = _tensor(request.ids, view)
    requested = None if request.index_dtype is None else parse_index_dtype(request.index_dtype)
    dtype = getattr(torch, item_for_ids(view.item, requested).name)
    check_ids_shape(tuple(ids.shape), tuple(x.shape))
    ids = (ids if ids.dtype.is_signed else ids.long()).expand(x.shape)  # few kernels take unsigned types
    if request.axis is None:
        ids = ids.reshape(-1)
    return SELECTIONS[request.name].take(ids, positions, axis, -1).to(dtype)


def _select(request: Request) -> Any:
    name, x, arrays = request.name, request.x, request.arrays
    axis = _axis_from_end(request.axis, x.ndim)
    lengths, ks = _tensor(request.lengths, arrays.lengths), _tensor(request.k, arrays.ks)
    if name == "segmented_topk":
        check_offsets_shape(tuple(lengths.shape), tuple(x.shape), False)
    elif request.axis is None:
        x = x.reshape(-1)
    if ks is not None and ks.ndim == 0:
        ks = ks.expand(x.movedim(axis, -1).shape[:-1])
    index_dtype = None
    if request.index_dtype is not None and arrays.ids is None:
        index_dtype = getattr(torch, parse_index_dtype(request.index_dtype).name)
    parse_ordering(request.largest, request.nan, request.by)
    results = SELECTIONS[name].call(
        x.detach() if name == "topk_mask" else x,
        lengths,
        ks,
        _count("k", request.k) if ks is None else 0,
        axis,
        bool(request.largest),
        parse_flag("sorted", request.sorted),
        request.nan,
        request.by,
        index_dtype,
        None if request.device is None else str(request.device),
    )
    if name == "topk_mask":
        return results.reshape(request.x.shape) if request.axis is None else results
    values, indices = results
    if arrays.ids is not None:
        indices = _labels(request, indices, axis)
    elif name == "kthvalue" and parse_flag("keepdims", request.keepdims):
        for _ in range(request.x.ndim - values.ndim):
            values, indices = values.unsqueeze(axis), indices.unsqueeze(axis)
    return TopK(values, indices)


def run(request: Request) -> Any:
    if request.name != "topk_grad":
        return _select(request)
    grads = request.x
    if request.axis is None and grads.ndim > 1:
        raise ValueError(f"grad_values has shape {tuple(grads.shape)}, but must be flat for axis=None")
    indices = _tensor(request.ids, request.arrays.ids)
    return TopKGrad.call(grads, indices, _count("n", request.k), _axis_from_end(request.axis, grads.ndim))
