from typing import Any, Literal, SupportsIndex, overload

from pytopk._core.array_types import Array, DaskArray, LibraryArray, NumpyArray
from pytopk._core.results import Plan, TopK

_Nan = Literal["largest", "last"]
_By = Literal["abs"] | None

@overload
def topk(
    x: LibraryArray[Array] | DaskArray[Array],
    k: SupportsIndex,
    axis: SupportsIndex | None = -1,
    *,
    largest: bool = True,
    sorted: bool = True,
    nan: _Nan = "largest",
    by: _By = None,
    lengths: Any = None,
    ids: Any = None,
    index_dtype: Any = None,
    out: tuple[Any, Any] | None = None,
    device: object = None,
    stream: object = None,
) -> TopK[Array]: ...
@overload
def topk(
    x: object,
    k: SupportsIndex,
    axis: SupportsIndex | None = -1,
    *,
    largest: bool = True,
    sorted: bool = True,
    nan: _Nan = "largest",
    by: _By = None,
    lengths: Any = None,
    ids: Any = None,
    index_dtype: Any = None,
    out: tuple[Any, Any] | None = None,
    device: object = None,
    stream: object = None,
) -> TopK[NumpyArray]: ...
@overload
def kthvalue(
    x: LibraryArray[Array],
    k: Any,
    axis: SupportsIndex | None = -1,
    *,
    largest: bool = False,
    keepdims: bool = False,
    nan: _Nan = "largest",
    by: _By = None,
    index_dtype: Any = None,
    device: object = None,
    stream: object = None,
) -> TopK[Array]: ...
@overload
def kthvalue(
    x: object,
    k: Any,
    axis: SupportsIndex | None = -1,
    *,
    largest: bool = False,
    keepdims: bool = False,
    nan: _Nan = "largest",
    by: _By = None,
    index_dtype: Any = None,
    device: object = None,
    stream: object = None,
) -> TopK[NumpyArray]: ...
@overload
def topk_mask(
    x: LibraryArray[Array],
    k: Any,
    axis: SupportsIndex | None = -1,
    *,
    largest: bool = True,
    nan: _Nan = "largest",
    by: _By = None,
    lengths: Any = None,
    device: object = None,
    stream: object = None,
) -> Array: ...
@overload
def topk_mask(
    x: object,
    k: Any,
    axis: SupportsIndex | None = -1,
    *,
    largest: bool = True,
    nan: _Nan = "largest",
    by: _By = None,
    lengths: Any = None,
    device: object = None,
    stream: object = None,
) -> NumpyArray: ...
@overload
def segmented_topk(
    x: LibraryArray[Array],
    offsets: Any,
    k: SupportsIndex,
    *,
    largest: bool = True,
    sorted: bool = True,
    nan: _Nan = "largest",
    by: _By = None,
    ids: Any = None,
    index_dtype: Any = None,
    device: object = None,
    stream: object = None,
) -> TopK[Array]: ...
@overload
def segmented_topk(
    x: object,
    offsets: Any,
    k: SupportsIndex,
    *,
    largest: bool = True,
    sorted: bool = True,
    nan: _Nan = "largest",
    by: _By = None,
    ids: Any = None,
    index_dtype: Any = None,
    device: object = None,
    stream: object = None,
) -> TopK[NumpyArray]: ...
@overload
def topk_grad(
    grad_values: LibraryArray[Array], indices: Any, n: SupportsIndex, axis: SupportsIndex | None = -1
) -> Array: ...
@overload
def topk_grad(
    grad_values: object, indices: Any, n: SupportsIndex, axis: SupportsIndex | None = -1
) -> NumpyArray: ...
def explain(
    x: Any,
    k: SupportsIndex,
    axis: SupportsIndex | None = -1,
    *,
    largest: bool = True,
    sorted: bool = True,
    nan: _Nan = "largest",
    by: _By = None,
    lengths: Any = None,
    ids: Any = None,
    index_dtype: Any = None,
    out: tuple[Any, Any] | None = None,
    device: object = None,
) -> Plan: ...
