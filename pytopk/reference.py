"""The plain C++ top-k that the tuned paths are tested against."""

from typing import Any, Literal, SupportsIndex, overload

from pytopk._core.array_types import Array, LibraryArray, NumpyArray
from pytopk._core.results import TopK
from pytopk._request import Request

__all__ = ["topk"]


@overload
def topk(
    x: LibraryArray[Array],
    k: SupportsIndex,
    axis: SupportsIndex | None = -1,
    *,
    method: Literal["partial_sort", "heap"] = "partial_sort",
    largest: bool = True,
    sorted: bool = True,
    nan: Literal["largest", "last"] = "largest",
    by: Literal["abs"] | None = None,
    index_dtype: Any = None,
) -> TopK[Array]: ...
@overload
def topk(
    x: object,
    k: SupportsIndex,
    axis: SupportsIndex | None = -1,
    *,
    method: Literal["partial_sort", "heap"] = "partial_sort",
    largest: bool = True,
    sorted: bool = True,
    nan: Literal["largest", "last"] = "largest",
    by: Literal["abs"] | None = None,
    index_dtype: Any = None,
) -> TopK[NumpyArray]: ...
def topk(
    x: Any,
    k: SupportsIndex,
    axis: SupportsIndex | None = -1,
    *,
    method: Literal["partial_sort", "heap"] = "partial_sort",
    largest: bool = True,
    sorted: bool = True,
    nan: Literal["largest", "last"] = "largest",
    by: Literal["abs"] | None = None,
    index_dtype: Any = None,
) -> TopK:
    """Select as :func:`pytopk.topk` does, on one CPU thread, in O(k) memory.

    It has its own comparator and shares no ordering code with the tuned paths. A GPU array is copied to the
    host, and its results are copied back. The other arguments are those of :func:`pytopk.topk`.

    :param method: ``"partial_sort"`` collects candidates in a buffer and cuts it to the best k whenever it
        fills. ``"heap"`` keeps the best k so far in a binary heap.
    """
    if method not in ("partial_sort", "heap"):
        raise ValueError(f"method must be 'partial_sort' or 'heap', not {method!r}")
    request = Request("topk", x, k, axis, largest, sorted, nan, by, index_dtype=index_dtype, device="cpu")
    return request.run_reference(method)
