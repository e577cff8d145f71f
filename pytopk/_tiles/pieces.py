"""Rows that are ranked in pieces, whose results the merge step joins."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from pytopk._core import engine
from pytopk._core.call import Arrays, Call
from pytopk._core.view import INT64, NO_MEMORY, Item, View
from pytopk._tiles import cutting
from pytopk._tiles.places import Place
from pytopk._tiles.views import Array, empty, integers, part, view_of


class Tile(NamedTuple):
    """A call on part of the data, for any device. Tiles must run in their order."""

    call: Call
    arrays: Arrays
    finish: Callable[[], None] = lambda: None  # to be called once it has run
    held_bytes: int = 0  # of results that are not final


class Store:
    """Where the results of pieces are kept and merged. This one is the host."""

    def empty(self, shape: tuple[int, ...], item: Item) -> View:
        return empty(shape, item)

    def run(self, call: Call, arrays: Arrays) -> None:
        engine.run(call, arrays, 0, None)

    def fetch(self, view: View) -> View:
        return view

    def keep(self, view: View) -> View:
        return view


ON_HOST = Store()


def ranking_tile(
    call: Call, x: View, axis: int | None, k: int, lengths: View | None = None, store: Store = ON_HOST
) -> Tile:
    """The sorted top k of x in the order of `call`, into new arrays."""
    call = call.ranking(x, axis, k)
    results = [store.empty(call.shape, item) for item in call.items]
    held = sum(result.nbytes for result in results)
    return Tile(call, Arrays((x, lengths, None, None), results), held_bytes=held)


class Pieces:
    """Answers a call from the top k of rows that are all cut alike. Its indices count from `origin`."""

    def __init__(self, call: Call, arrays: Arrays, axis: int | None, store: Store, origin: int = 0) -> None:
        self._store = store
        self._call, self._arrays, self._axis, self._origin = call, arrays, axis, origin
        self._along = axis or 0  # the axis of a result
        self._best: tuple[View, View] | None = None

    def tiles(self, shape: tuple[int, ...]) -> Iterator[Tile]:
        x = self._arrays.x
        cut = list(range(len(shape))) if self._axis is None else [self._axis]
        count = math.prod(-(-x.shape[d] // shape[d]) for d in cut)
        whole = tuple(slice(0, extent) for extent in x.shape)
        for number, box in enumerate(cutting.boxes(x, shape, cut, whole), 1):
            piece = part(x, box)
            starts, extents, row = zip(
                *((box[d].start, piece.shape[d], x.shape[d]) for d in cut), strict=True
            )
            place = Place(starts, extents, row)
            lengths, k = self._lengths_in(place), max(self._call.k, 1)
            tile = ranking_tile(
                self._call, piece, self._axis, k if lengths else min(k, place.size), lengths, self._store
            )
            finish = partial(self._join, place, *tile.arrays.results, is_last=number == count)
            # The best so far and their merge are held too, and for a moment the piece before.
            yield tile._replace(finish=finish, held_bytes=4 * tile.held_bytes)

    def _lengths_in(self, place: Place) -> View | None:
        lengths = self._arrays.lengths
        if lengths is None or lengths.address == NO_MEMORY:
            return lengths
        return view_of(np.asarray(place.own_lengths(integers(lengths)), np.int64), INT64)

    def _join(self, place: Place, values: View, indices: View, *, is_last: bool) -> None:
        store, offset = self._store, place.position(0)
        if place.position(place.size - 1) != offset + place.size - 1:  # it has gaps in C order
            indices = store.fetch(indices)
            own = integers(indices)
            own[own >= 0] = place.position(own[own >= 0])
            indices, offset = store.keep(indices), 0
        inputs = values, None, None, indices
        call = self._call.merging(Arrays(inputs, (), self._best), self._along, offset, INT64)
        merged = store.empty(call.shape, call.value_item), store.empty(call.shape, INT64)
        if not call.is_empty:
            store.run(call, Arrays(inputs, merged, self._best))
        self._best = None if is_last else merged
        if is_last:
            self._write(store.fetch(merged[0]).as_words(), integers(store.fetch(merged[1])), values)

    def _write(self, words: Array, positions: Array, last_values: View) -> None:
        results, ids = self._arrays.results, self._arrays.ids
        if self._call.name == "topk_mask":
            mask = results[0].as_words()
            mask[...] = 0
            mask[self._places(positions)] = 1
            return
        if last_values.item.byte_swapped:
            words = words.byteswap()
        if self._arrays.lengths:  # a slot that the row leaves over, each piece leaves over too
            np.copyto(words, self._store.fetch(last_values).as_words(), where=positions < 0)
        if self._call.name == "kthvalue":
            words, positions = (each.take([-1], self._along) for each in (words, positions))
        values, indices = results[0].as_words(), integers(results[1])
        values[...] = words.reshape(values.shape)
        indices[...] = positions.reshape(indices.shape) + self._origin
        if ids:
            spread = np.broadcast_to(integers(ids), self._arrays.x.shape)
            indices[positions.reshape(indices.shape) >= 0] = spread[self._places(positions)]

    def _places(self, positions: Array) -> tuple[Array, ...]:
        """The coordinates in x of the slots that are filled."""
        filled = np.nonzero(positions >= 0)
        if self._axis is None:
            return np.unravel_index(positions[filled], self._arrays.x.shape)
        return *filled[: self._axis], positions[filled], *filled[self._axis + 1 :]
