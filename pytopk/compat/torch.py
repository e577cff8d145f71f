"""PyTorch's signatures."""

from typing import Any, SupportsIndex

from pytopk import _selection
from pytopk._core.array_types import Array, TorchTensor
from pytopk._core.results import TopK

__all__ = ["kthvalue", "topk"]


def _deliver(result: TopK, out: tuple[Any, Any] | None) -> TopK:
    """As in PyTorch, the members of `out` are resized to fit."""
    if out is None:
        return result
    if result.values.requires_grad:
        raise ValueError("out cannot be given where input requires grad")
    if len(out) != 2:
        raise ValueError(f"out must be a pair of tensors (values, indices), but has {len(out)} members")
    for number, (target, part) in enumerate(zip(out, result, strict=True)):
        if (target.dtype, target.device) != (part.dtype, part.device):
            wanted = f"{part.dtype} on {part.device}"
            raise ValueError(f"out[{number}] is {target.dtype} on {target.device}, but must be {wanted}")
    for target, part in zip(out, result, strict=True):
        if target.shape != part.shape:
            target.resize_(part.shape)
        target.copy_(part)
    return TopK(*out)


def topk(
    input: TorchTensor[Array],
    k: SupportsIndex,
    dim: SupportsIndex | None = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    out: tuple[Any, Any] | None = None,
) -> TopK[Array]:
    """``torch.topk`` by :func:`pytopk.topk`. ``dim=None`` is the last, and a 0-d input gives 0-d results."""
    axis = -1 if dim is None else dim
    if input.ndim > 0:
        return _deliver(_selection.topk(input, k, axis, largest=largest, sorted=sorted), out)
    # PyTorch gives a 0-d input's item for k = 0 too.
    values, indices = _selection.topk(input.reshape(1), k or 1, axis, largest=largest, sorted=sorted)
    return _deliver(TopK(values.reshape(()), indices.reshape(())), out)


def kthvalue(
    input: TorchTensor[Array],
    k: SupportsIndex,
    dim: SupportsIndex | None = -1,
    keepdim: bool = False,
    *,
    out: tuple[Any, Any] | None = None,
) -> TopK[Array]:
    """``torch.kthvalue`` by :func:`pytopk.kthvalue`, with ``dim`` and 0-d input as for :func:`topk`."""
    axis = -1 if dim is None else dim
    if input.ndim > 0:
        return _deliver(_selection.kthvalue(input, k, axis, keepdims=keepdim), out)
    return _deliver(_selection.kthvalue(input.reshape(1), k, axis), out)
