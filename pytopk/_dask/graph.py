"""The graph: a task for each chunk, a tree of merges for each block of rows, and two arrays over its root."""

from collections.abc import Iterator
from itertools import accumulate, product, repeat
from math import isnan, prod
from operator import getitem
from typing import Any

import dask.array as da
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.task_spec import Task, TaskRef

from pytopk._core.results import TopK
from pytopk._dask import tasks
from pytopk._dask.arguments import check
from pytopk._dask.tasks import Job
from pytopk._request import Request
from pytopk._tiles.places import Place

_MOST_MERGED = 16  # parts in a task; the merges then add a fifteenth to the number of tasks
_MERGED_BYTES = 64 << 20  # that a task takes in, unless two parts are more

Block = tuple[int, ...]


class _Unfused(Task):  # type: ignore[misc]
    """Optimized apart from the other result, it would absorb a root that both need, and repeat its reads."""

    __slots__ = ()
    block_fusion = True


def _fan_in(job: Job, x: da.Array) -> int:
    others = [] if job.axis is None else x.chunksize[: job.axis] + x.chunksize[job.axis + 1 :]
    part_bytes = prod(n for n in others if not isnan(n)) * job.k * (x.itemsize + 8)
    return int(min(max(_MERGED_BYTES // max(part_bytes, 1), 2), _MOST_MERGED))


def _blocks(chunks: tuple[tuple[int, ...], ...]) -> Iterator[Block]:
    return product(*(range(len(sizes)) for sizes in chunks))


def _places(chunks: tuple[tuple[int, ...], ...]) -> list[tuple[Block, Place]]:
    """Of the chunks along the given axes, in C order."""
    sizes = [[int(size) for size in each] for each in chunks]
    starts = product(*(accumulate(each[:-1], initial=0) for each in sizes))
    places = map(Place, starts, product(*sizes), repeat(tuple(map(sum, sizes))))
    return list(zip(_blocks(chunks), places, strict=True))


def _chunk_of(array: da.Array | None, block: Block) -> TaskRef | None:
    """An array that is broadcast has one chunk for all."""
    if array is None:
        return None
    return TaskRef((array.name, *(n % count for n, count in zip(block, array.numblocks, strict=True))))


def _tree(job: Job, token: str, row: Block, parts: list[Task], fan_in: int) -> Iterator[Task]:
    """The parts and all that joins them. The last task is the root."""
    level = 0
    while len(parts) > fan_in:
        yield from parts
        groups = (parts[first : first + fan_in] for first in range(0, len(parts), fan_in))
        parts = [
            Task((f"topk-merge-{token}", *row, level, number), tasks.merge, job, *_references(group))
            for number, group in enumerate(groups)
        ]
        level += 1
    yield from parts
    yield Task((f"topk-finish-{token}", *row), tasks.finish, job, *_references(parts))


def _references(parts: list[Task]) -> Iterator[TaskRef]:
    return (TaskRef(part.key) for part in parts)


def topk(request: Request) -> TopK:
    x = request.x
    job, lengths, ids = check(request)
    fan_in = _fan_in(job, x)
    token = tokenize(x, lengths, ids, repr(job), fan_in)
    first, end = (0, x.ndim) if job.axis is None else (job.axis, job.axis + 1)
    chunks = (*x.chunks[:first], (job.k,), *x.chunks[end:])
    places = _places(x.chunks[first:end])

    tree: dict[Any, Task] = {}
    roots: dict[Block, TaskRef] = {}
    for row in _blocks(chunks):
        before, after = row[:first], row[first + 1 :]
        row_lengths, leaves = _chunk_of(lengths, before + after), []
        for along, place in places:
            block = (*before, *along, *after)
            inputs = TaskRef((x.name, *block)), row_lengths, _chunk_of(ids, block)
            leaves.append(Task((f"topk-chunk-{token}", *block), tasks.select_chunk, job, place, *inputs))
        for task in _tree(job, token, row, leaves, fan_in):
            tree[task.key] = task
        roots[row] = TaskRef(task.key)

    shared = f"topk-{token}"
    graph = HighLevelGraph.from_collections(shared, tree, [a for a in (x, lengths, ids) if a is not None])
    results = []
    for member, dtype in enumerate((job.dtype, job.index_dtype)):
        name = f"topk-{TopK._fields[member]}-{token}"
        layer = {(name, *row): _Unfused((name, *row), getitem, root, member) for row, root in roots.items()}
        layers = {**graph.layers, name: MaterializedLayer(layer)}
        own_graph = HighLevelGraph(layers, {**graph.dependencies, name: {shared}})
        meta = tasks.library_of(x._meta).empty((0,) * len(chunks), dtype)
        results.append(da.Array(own_graph, name, chunks, meta=meta))
    return TopK(*results)
