"""What runs on Dask's workers. No task writes to its arguments, so any may run twice."""

import importlib
from typing import Any, NamedTuple

import numpy as np

from pytopk._beyond.kinds import Kind, view_chunk
from pytopk._beyond.merging import Best, Merger
from pytopk._core.results import TopK
from pytopk._core.view import item_of, native_item
from pytopk._request import Request, adapter_of, open_call
from pytopk._threads import get_num_threads
from pytopk._tiles.places import Place


class Job(NamedTuple):
    """The checked arguments of one call, as plain data."""

    k: int
    axis: int | None  # from 0
    largest: bool
    nan: str
    by: str | None
    device: str | None
    dtype: np.dtype[Any]
    index_dtype: np.dtype[Any]
    is_ragged: bool
    chunk_count: int

    @property
    def result_axis(self) -> int:
        return self.axis or 0

    @property
    def threads(self) -> int:
        """A chunk's share of this worker's threads, since Dask may run all the chunks at once."""
        return max(1, get_num_threads() // self.chunk_count)

    def select(self, x: Any, k: int, axis: int | None, **options: Any) -> TopK:
        request = Request("topk", x, k, axis, self.largest, True, self.nan, self.by, **options)
        result: TopK = request.run_on_memory(self.threads)
        return result


class Candidates(NamedTuple):
    """The best items of each row in some chunks, sorted. Position -1 is padding, with any value and id."""

    values: Any
    positions: Any
    ids: Any


def library_of(chunk: Any) -> Any:
    library = adapter_of(chunk).library
    if library not in ("numpy", "cupy"):
        raise TypeError(f"x has chunks of type {type(chunk).__name__}, but only NumPy's and CuPy's are taken")
    return importlib.import_module(library)


def _check_chunk(job: Job, place: Place, chunk: Any) -> None:
    """Dask takes a graph's word for what its chunks are."""
    extents = chunk.shape if job.axis is None else chunk.shape[job.axis : job.axis + 1]
    if extents != place.extents:
        raise ValueError(f"x has a chunk of shape {chunk.shape}, which is not what x.chunks says")
    if native_item(item_of(chunk.dtype)) is not native_item(item_of(job.dtype)):
        raise TypeError(f"x has a chunk of dtype {chunk.dtype}, but x.dtype says {job.dtype}")


def select_chunk(job: Job, place: Place, chunk: Any, lengths: Any, ids: Any) -> Candidates:
    xp = library_of(chunk)
    _check_chunk(job, place, chunk)
    if lengths is not None:
        lengths = xp.asarray(place.own_lengths(lengths))
    values, local = job.select(chunk, min(job.k, place.size), job.axis, lengths=lengths, device=job.device)
    positions = place.position(local)
    if lengths is not None:
        positions = xp.where(local < 0, -1, positions)
    if ids is not None:
        ids = xp.take_along_axis(xp.broadcast_to(ids, chunk.shape), local, job.axis)
    return Candidates(values, positions, ids)


def _as_best(job: Job, values: Any, positions: Any) -> tuple[Kind, Best]:
    kind, adapter, view = view_chunk(values, job.result_axis)
    return kind, Best(view, adapter.view(positions, None))


def _merge_positions(job: Job, first: tuple[Any, Any], second: tuple[Any, Any]) -> Any:
    (kind, best), (other_kind, other) = _as_best(job, *first), _as_best(job, *second)
    if other_kind != kind:
        kind.refuse(other_kind, "the best of a chunk of x")
    call = open_call(job.k, job.largest, job.nan, job.by)
    call.most_threads = job.threads
    return Merger(call, kind.axis, adapter_of(first[0]), kind.device).add_best(best, other).arrays


def _count_present(job: Job, candidates: Candidates, keepdims: bool) -> Any:
    return (candidates.positions >= 0).sum(job.result_axis, keepdims=keepdims)


def _merge_pair(job: Job, first: Candidates, second: Candidates) -> Candidates:
    if first.ids is None and not job.is_ragged:
        values, positions = _merge_positions(job, first[:2], second[:2])
        return Candidates(values, positions, None)
    # A lowest bit, which changes no order, carries each item's side through the merge.
    values, marked = _merge_positions(
        job, (first.values, 2 * first.positions), (second.values, 2 * second.positions + 1)
    )
    xp, axis, ids = library_of(values), job.result_axis, None
    slots = xp.arange(values.shape[axis]).reshape((-1,) + (1,) * (values.ndim - 1 - axis))
    if job.is_ragged:  # the merge need not write padding
        present = _count_present(job, first, True) + _count_present(job, second, True)
        marked = xp.where(slots < present, marked, -1)
    if first.ids is not None:
        is_second = marked & 1
        seconds = is_second.cumsum(axis)
        sources = xp.where(is_second, first.ids.shape[axis] + seconds - 1, slots - seconds)
        both = xp.concatenate([first.ids, second.ids], axis)
        ids = xp.take_along_axis(both, xp.where(marked < 0, 0, sources), axis)
    return Candidates(values, marked >> 1, ids)


def merge(job: Job, *parts: Candidates) -> Candidates:
    """By halves, so that parts shorter than k are not each copied once for every other."""
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    return _merge_pair(job, merge(job, *parts[:half]), merge(job, *parts[half:]))


def finish(job: Job, *parts: Candidates) -> TopK:
    best = merge(job, *parts)
    values = best.values.astype(job.dtype, copy=False)  # a merge gives native byte order
    indices = (best.positions if best.ids is None else best.ids).astype(job.index_dtype, copy=False)
    if not job.is_ragged:
        return TopK(values, indices)
    # This leaves sorted items as they are, and pads them to k.
    return job.select(values, job.k, job.result_axis, lengths=_count_present(job, best, False), ids=indices)
