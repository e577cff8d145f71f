"""axis=None on a tile whose C order runs across its memory, as in a Fortran array.

Walking that order would miss the cache at each item. The lines along the last axis are ranked instead, which
reads in memory order. Each line is a range of the C order, so their order settles ties between them.
"""

import math
from functools import partial

import numpy as np

from pytopk._core import engine
from pytopk._core.call import Arrays, Call
from pytopk._core.view import INT64, View
from pytopk._tiles import cutting
from pytopk._tiles.pieces import Tile, ranking_tile
from pytopk._tiles.views import Array, integers, view_of

_LEAST_GAIN = 4  # of the items to those that are ranked again
_RANKING_COST = 8  # of one of a line's best k, against copying an item of a chosen line


def runs_across(call: Call, x: View) -> bool:
    order = [d for d in cutting.memory_order(x) if x.shape[d] > 1]
    return call.axis < 0 and len(order) > 1 and order[-1] != max(order)


def _rank(call: Call, words: Array, k: int) -> Array:
    """The flat positions of the best k."""
    tile = ranking_tile(call, view_of(words, call.value_item), None, min(k, words.size))
    engine.run(tile.call, tile.arrays, 0, None)
    return integers(tile.arrays.results[1])


def _finish(tile: Tile, x: Array, best: Arrays) -> None:
    call, length = tile.call, x.shape[-1]
    words, positions = best.results[0].as_words(), integers(best.results[1])
    if words.shape[-1] < min(call.k, length):  # the best k lie in the k lines that have the best items
        lines = np.sort(_rank(call, words, call.k))
        words = np.ascontiguousarray(x[np.unravel_index(lines, x.shape[:-1])])
        chosen = _rank(call, words, call.k)
        positions = lines[chosen // length] * length + chosen % length
    else:
        chosen = _rank(call, words, call.k)
        positions = chosen // words.shape[-1] * length + positions.take(chosen)
    values, indices = tile.arrays.results
    values.as_words()[...], integers(indices)[...] = words.take(chosen), positions
    tile.finish()


def by_lines(tile: Tile, most_bytes: float = math.inf) -> Tile:
    """A tile with the same effect, which is quicker if one can be and holds at most `most_bytes` more."""
    call, (x, lengths, _, ids) = tile.call, tile.arrays.inputs
    if call.name != "topk" or lengths or ids or not runs_across(call, x):
        return tile
    words = x.as_words().squeeze()
    lines, length = math.prod(words.shape[:-1]), words.shape[-1]
    picks_lines = lines >= _LEAST_GAIN * call.k and _RANKING_COST * lines >= length
    k = 1 if picks_lines else min(call.k, length)
    held = lines * k * (x.item.size + INT64.size) + picks_lines * call.k * length * x.item.size
    if max(lines, length) < _LEAST_GAIN * call.k or held > most_bytes:
        return tile
    first = ranking_tile(call, view_of(words, x.item), words.ndim - 1, k)
    return first._replace(
        finish=partial(_finish, tile, words, first.arrays), held_bytes=tile.held_bytes + held
    )
