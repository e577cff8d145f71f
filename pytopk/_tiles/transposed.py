"""axis=None on a tile whose C order runs across its memory, as in a Fortran array.

Walking that order would miss the cache at each item. Both ways here read in memory order instead, and then
settle ties by C order.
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
_LEAST_SPARES = 16
_SPARE_COST = 64  # of putting an item in C order and ranking it again, against walking past one
_SPARE_COPIES = 6  # of the best and the spares, while they are put in order


def runs_across(call: Call, x: View) -> bool:
    order = [d for d in cutting.memory_order(x) if x.shape[d] > 1]
    return call.axis < 0 and len(order) > 1 and order[-1] != max(order)


def _rank(call: Call, words: Array, k: int) -> Array:
    """The flat positions of the best k."""
    tile = ranking_tile(call, view_of(words, call.value_item), None, min(k, words.size))
    engine.run(tile.call, tile.arrays, 0, None)
    return integers(tile.arrays.results[1])


def _write(tile: Tile, words: Array, positions: Array) -> None:
    values, indices = tile.arrays.results
    values.as_words()[...], integers(indices)[...] = words, positions
    tile.finish()


def _finish_lines(tile: Tile, x: Array, best: Arrays) -> None:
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
    _write(tile, words.take(chosen), positions)


def _by_lines(tile: Tile, most_bytes: float) -> Tile:
    """Ranks the lines along the last axis, which are ranges of the C order, if that is quicker."""
    call, x = tile.call, tile.arrays.x
    words = x.as_words().squeeze()
    lines, length = math.prod(words.shape[:-1]), words.shape[-1]
    picks_lines = lines >= _LEAST_GAIN * call.k and _RANKING_COST * lines >= length
    k = 1 if picks_lines else min(call.k, length)
    held = lines * k * (x.item.size + INT64.size) + picks_lines * call.k * length * x.item.size
    if max(lines, length) < _LEAST_GAIN * call.k or held > most_bytes:
        return tile
    first = ranking_tile(call, view_of(words, x.item), words.ndim - 1, k)
    return first._replace(
        finish=partial(_finish_lines, tile, words, first.arrays), held_bytes=tile.held_bytes + held
    )


def _finish_spares(tile: Tile, best: Arrays, otherwise: Tile) -> None:
    call, x = tile.call, tile.arrays.x
    words = best.results[0].as_words()
    # Put first, the last spare beats the k-th only if they tie. More may then tie than were seen.
    if _rank(call, words[[-1, call.k - 1]], 1)[0] == 0:
        engine.run(otherwise.call, otherwise.arrays, 0, None)
        return otherwise.finish()
    places = np.unravel_index(integers(best.results[1]), best.x.shape)
    positions = np.ravel_multi_index([places[d] for d in np.argsort(cutting.memory_order(x))], x.shape)
    in_c_order = positions.argsort()
    chosen = in_c_order[_rank(call, words[in_c_order], call.k)]
    _write(tile, words[chosen], positions[chosen])


def in_memory_order(tile: Tile, most_bytes: float = math.inf) -> Tile:
    """A tile with the same effect, which is quicker if one can be.

    It takes the best k and some spares as they lie, which serves unless the k-th ties with all the spares.
    Beside those, it holds at most `most_bytes` more.
    """
    call, (x, lengths, _, ids) = tile.call, tile.arrays.inputs
    if call.name != "topk" or lengths or ids or not runs_across(call, x):
        return tile
    otherwise, count = _by_lines(tile, most_bytes), call.k + call.k // 8 + _LEAST_SPARES
    if _SPARE_COST * count > math.prod(x.shape) or x.item.size == 1:  # such items nearly always tie
        return otherwise
    first = ranking_tile(call, view_of(x.as_words().transpose(cutting.memory_order(x)), x.item), None, count)
    return first._replace(
        finish=partial(_finish_spares, tile, first.arrays, otherwise),
        held_bytes=otherwise.held_bytes + _SPARE_COPIES * first.held_bytes,
    )
