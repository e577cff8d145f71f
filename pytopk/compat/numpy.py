"""NumPy 2.6's and the Array API's signature."""

from typing import Any, Literal, SupportsIndex, overload

import numpy as np

from pytopk._core.array_types import Array, DaskArray, LibraryArray, NumpyArray
from pytopk._core.options import parse_integer
from pytopk._core.results import TopK
from pytopk._selection import topk

__all__ = ["top_k"]


@overload
def top_k(
    a: LibraryArray[Array] | DaskArray[Array],
    k: SupportsIndex,
    /,
    *,
    axis: SupportsIndex | None = -1,
    mode: Literal["largest", "smallest"] = "largest",
    sorted: bool = True,
) -> TopK[Array]: ...
@overload
def top_k(
    a: object,
    k: SupportsIndex,
    /,
    *,
    axis: SupportsIndex | None = -1,
    mode: Literal["largest", "smallest"] = "largest",
    sorted: bool = True,
) -> TopK[NumpyArray]: ...
def top_k(
    a: Any,
    k: SupportsIndex,
    /,
    *,
    axis: SupportsIndex | None = -1,
    mode: Literal["largest", "smallest"] = "largest",
    sorted: bool = True,
) -> TopK:
    """``np.top_k``: :func:`pytopk.topk` with ``nan="last"``, for any array that it takes.

    :param mode: ``"largest"`` or ``"smallest"``.
    """
    # These two messages are NumPy's, for code that matches on them.
    count = (
        k if isinstance(k, int) and not isinstance(k, bool) else parse_integer("k", k)
    )  # Dynamo traces this
    if count < 0:
        raise ValueError(f"k(={count}) provided must be a non-negative integer.")
    if mode not in ("largest", "smallest"):
        raise ValueError(f'mode(="{mode}") must be either "largest" or "smallest".')
    if axis is None and (np.isscalar(a) or getattr(a, "ndim", None) == 0):
        a = np.reshape(a, 1)
    return topk(a, count, axis, largest=mode == "largest", sorted=sorted, nan="last")
