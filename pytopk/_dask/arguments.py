"""Checks a call on a Dask array by the checks of any other, on arrays that hold one item."""

from math import isnan
from typing import Any

import dask
import dask.array as da
import numpy as np

from pytopk._core.lazy import refuse_lazy
from pytopk._core.options import parse_axis
from pytopk._core.view import View
from pytopk._dask.tasks import Job, library_of
from pytopk._request import Request


def _stand_in(array: Any) -> Any:
    """The layout, type and device of a Dask array, with 1 for each unknown extent."""
    if not isinstance(array, da.Array):
        return array
    xp = library_of(array._meta)
    return xp.broadcast_to(xp.empty((), array.dtype), tuple(1 if isnan(n) else int(n) for n in array.shape))


def _refuse_unknown_sizes(x: da.Array, axis: int | None) -> None:
    if any(map(isnan, x.shape if axis is None else [x.shape[axis]])):
        raise ValueError(
            f"x has shape {x.shape}: its chunk sizes along axis={axis} are unknown, so its items cannot be "
            "numbered. Call x.compute_chunk_sizes() first"
        )


def _refuse_unaligned(name: str, array: Any, chunks: tuple[tuple[float, ...], ...]) -> None:
    """As in Dask's own operations, chunks of unknown sizes are paired by their numbers."""
    if array is None:
        return
    if not isinstance(array, da.Array):
        refuse_lazy(name, array)
    own_chunks = array.chunks if isinstance(array, da.Array) else [(n,) for n in np.shape(array)]
    for own, wanted in zip(own_chunks[::-1], chunks[::-1], strict=False):
        unknown = isnan(sum(own)), isnan(sum(wanted))
        is_paired = all(unknown) and len(own) == len(wanted)
        is_broadcast = name == "ids" and sum(own) == 1
        if any(unknown) and not is_paired and not is_broadcast:
            raise ValueError(
                f"{name} cannot be matched to the chunks of x, since sizes are unknown. Call "
                "compute_chunk_sizes() on the Dask arrays first"
            )


def _chunked(array: Any, view: View | None, x: da.Array, chunks: tuple[Any, ...]) -> da.Array | None:
    """With the rank and the chunks given, but for one chunk along each axis where it is broadcast."""
    if view is None:
        return None
    if not isinstance(array, da.Array):
        array = library_of(x._meta).asarray(array, view.item.numpy_dtype())
    array = array[(None,) * (len(chunks) - array.ndim) + (...,)]
    fitted = tuple((1,) if n == 1 != sum(own) else own for n, own in zip(array.shape, chunks, strict=True))
    return array.rechunk(fitted) if isinstance(array, da.Array) else da.from_array(array, fitted)


def check(request: Request) -> tuple[Job, da.Array | None, da.Array | None]:
    """The job, and its lengths and ids in chunks that go with those of x."""
    x = request.x
    if dask.config.get("array.query-planning", False):
        raise TypeError("x is one of Dask's experimental array expressions; turn array.query-planning off")
    for name in ("out", "stream"):
        if getattr(request, name) is not None:
            raise ValueError(f"{name} cannot be given for a Dask array, whose results are computed later")
    axis = parse_axis(request.axis, x.ndim) if request.axis is not None else None
    row_chunks = () if axis is None else x.chunks[:axis] + x.chunks[axis + 1 :]
    _refuse_unknown_sizes(x, axis)
    _refuse_unaligned("lengths", request.lengths, row_chunks)
    _refuse_unaligned("ids", request.ids, x.chunks)

    options = ("k", "axis", "largest", "sorted", "nan", "by", "index_dtype", "device")
    checked = Request(
        "topk",
        **{name: _stand_in(getattr(request, name)) for name in ("x", "lengths", "ids")},
        **{name: getattr(request, name) for name in options},
    )
    call = checked.check_alone()
    job = Job(
        call.k,
        axis,
        bool(request.largest),
        request.nan,
        request.by,
        None if request.device is None else str(request.device),
        x.dtype,
        call.items[1].numpy_dtype(),
        request.lengths is not None,
        x.npartitions,
    )
    lengths = _chunked(request.lengths, checked.arrays.lengths, x, row_chunks)
    return job, lengths, _chunked(request.ids, checked.arrays.ids, x, x.chunks)
