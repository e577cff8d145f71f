from typing import Any, Literal, SupportsIndex

from pytopk._core.results import Plan, TopK

_Nan = Literal["largest", "last"]
_By = Literal["abs"] | None

def topk(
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
    stream: object = None,
) -> TopK: ...
def kthvalue(
    x: Any,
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
) -> TopK: ...
def topk_mask(
    x: Any,
    k: Any,
    axis: SupportsIndex | None = -1,
    *,
    largest: bool = True,
    nan: _Nan = "largest",
    by: _By = None,
    lengths: Any = None,
    device: object = None,
    stream: object = None,
) -> Any: ...
def segmented_topk(
    x: Any,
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
) -> TopK: ...
def topk_grad(grad_values: Any, indices: Any, n: SupportsIndex, axis: SupportsIndex | None = -1) -> Any: ...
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
