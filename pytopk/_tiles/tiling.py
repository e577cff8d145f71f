"""A call as a series of tiles: of whole rows or segments where those fit, and else of pieces of them."""

import bisect
import math
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from pytopk._core.call import Arrays, Call
from pytopk._core.results import Plan
from pytopk._core.view import HOST, INT64, NO_MEMORY, View
from pytopk._tiles import cutting
from pytopk._tiles.cutting import Box, Budget
from pytopk._tiles.pieces import ON_HOST, Pieces, Store, Tile
from pytopk._tiles.views import Array, empty, integers, part, view_of


def forced_budget(call: Call) -> Budget | None:
    size = call.overrides.tile_bytes if call.overrides else 0
    return Budget(size, size // 8, 1, 2) if size else None


def _rows_in(box: Box, call: Call, arrays: Arrays) -> tuple[Call, Arrays]:
    """The call on the rows that a box crosses."""
    before, after = box[: call.axis], box[call.axis + 1 :]
    along, across = (*before, slice(None), *after), before + after
    x, lengths, ks, ids = arrays.inputs
    inputs = (
        part(x, along),
        lengths and part(lengths, across),
        ks and part(ks, across),
        ids and part(ids, along),
    )
    results = [part(view, along if len(view.shape) == len(box) else across) for view in arrays.results]
    return call.adapted(call.axis, results[0].shape, call.index_item), Arrays(inputs, results)


def _whole(call: Call, arrays: Arrays) -> Tile:
    target = arrays.results[0].as_words()
    if call.name != "topk_mask" or target.flags.c_contiguous:
        return Tile(call, arrays)
    mask = empty(call.shape, call.value_item)  # is always written packed
    return Tile(call, Arrays(arrays.inputs, [mask]), partial(np.copyto, target, mask.as_words()), mask.nbytes)


def _row_tiles(call: Call, arrays: Arrays, budget: Budget, weight: float, store: Store) -> Iterator[Tile]:
    x, axis = arrays.x, call.axis if call.axis >= 0 else None
    # With a k for each row, the call's k is n.
    shape = cutting.tile_shape(x, axis, max(call.k, 1), budget, weight)
    if shape == x.shape:
        yield Tile(call, arrays)
    elif axis is None:
        yield from Pieces(call, arrays, None, store).tiles(shape)
    else:
        others = [d for d in range(len(shape)) if d != axis]
        for box in cutting.boxes(x, shape, others, (slice(None),) * len(shape)):
            rows = _rows_in(box, call, arrays)
            yield from (
                [_whole(*rows)] if shape[axis] == x.shape[axis] else Pieces(*rows, axis, store).tiles(shape)
            )


def _count_from(start: int, indices: View) -> None:
    positions = integers(indices)
    np.add(positions, start, out=positions, where=positions >= 0)


def _segment_tiles(
    call: Call, arrays: Arrays, offsets: Array, budget: Budget, weight: float, store: Store
) -> Iterator[Tile]:
    x, _, _, ids = arrays.inputs
    most_items = int(budget.tile_bytes / weight)
    most_segments = budget.tile_bytes // (call.k * sum(item.size for item in call.items) + INT64.size)
    first = 0
    while first < len(offsets) - 1:
        start, limit = int(offsets[first]), min(len(offsets), first + most_segments + 1)
        end = max(first + 1, bisect.bisect_right(offsets, start + most_items, first, limit, key=int) - 1)
        box = (slice(start, int(offsets[end])),)
        items, own_ids = view_of(x.as_words()[box], x.item), ids and part(ids, box)
        results = [view_of(view.as_words()[first:end], view.item) for view in arrays.results]
        if items.shape[0] > max(most_items, budget.least_ratio * call.k):  # a lone segment, which is a row
            pieces = Pieces(call, Arrays((items, None, None, own_ids), results), 0, store, start)
            yield from pieces.tiles(cutting.tile_shape(items, 0, call.k, budget, weight))
        else:
            own_offsets = view_of(offsets[first : end + 1].astype(np.int64) - start, INT64)
            own_call = call.adapted(0, results[0].shape, call.index_item)
            tile = Tile(own_call, Arrays((items, own_offsets, None, own_ids), results))
            yield tile if ids else tile._replace(finish=partial(_count_from, start, results[1]))
        first = end


def _checked_offsets(arrays: Arrays) -> Array | None:
    """None for those that only a JAX program has: batched, out of order, or not yet known."""
    assert arrays.lengths is not None
    offsets = integers(arrays.lengths)
    if offsets.ndim > 1 or arrays.lengths.address == NO_MEMORY:
        return None
    is_sound = offsets[0] >= 0 and offsets[-1] <= arrays.x.shape[0] and (offsets[:-1] <= offsets[1:]).all()
    return offsets if is_sound else None


def tiles(
    call: Call, arrays: Arrays, budget: Budget, total_bytes: int, store: Store = ON_HOST
) -> Iterable[Tile]:
    """For a call that is not empty. `total_bytes` is what it would count against the budget in one tile."""
    budget = forced_budget(call) or budget
    if total_bytes <= budget.tile_bytes or arrays.x.nbytes == 0:
        return [Tile(call, arrays)]
    weight = total_bytes / math.prod(arrays.x.shape)
    if call.name != "segmented_topk":
        return _row_tiles(call, arrays, budget, weight, store)
    offsets = _checked_offsets(arrays)
    return (
        [Tile(call, arrays)]
        if offsets is None
        else _segment_tiles(call, arrays, offsets, budget, weight, store)
    )


def with_results(call: Call, arrays: Arrays) -> Arrays:
    """Adds the layouts of the results, unless they were given."""
    layouts = [View(None, NO_MEMORY, call.shape, None, item, HOST) for item in call.items]
    return Arrays(arrays.inputs, arrays.results or layouts)


def overall_plan(plans: Iterable[Plan]) -> Plan:
    """That of the first tile, with the launches of all and the scratch of any."""
    first, *_ = plans = list(plans)
    launches, scratch = sum(plan.launches for plan in plans), max(plan.scratch_bytes for plan in plans)
    return first._replace(launches=launches, scratch_bytes=scratch)
