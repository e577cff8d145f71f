"""Each rank's best k a row, and the selection among all of them."""

import itertools
import math
from typing import Any

import torch

from pytopk._beyond.sharded.message import HEADER_BYTES, Message, lasting, upload
from pytopk._beyond.sharded.terms import Terms
from pytopk._core.results import TopK
from pytopk._selection import explain, topk

# Items are copied as these, which keeps their bits and works for every dtype.
_WORDS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class Candidates:
    """The buffers of calls on given terms. Pairs hold values and indices.

    A message has a header, then k values a row, then their indices. A short shard leaves its last slots
    unset, and they are never read. Each rank's candidates are sorted and the ranks are joined in order, so
    equal items stand in the order of their indices, and a plain top-k of them breaks ties rightly.
    """

    @lasting
    def __init__(self, terms: Terms, ranks: int, device: Any) -> None:
        self.terms, self.digest = terms, terms.digest()
        self._order = {"largest": terms.largest, "nan": terms.nan, "by": terms.by}
        dtypes = getattr(torch, terms.dtype), getattr(torch, terms.index_dtype)
        before, after = terms.other_extents[: terms.axis], terms.other_extents[terms.axis :]
        self._shape = (*before, terms.k, *after)
        self._outer, self._inner = math.prod(before), math.prod(after)

        self._parts, size = [], HEADER_BYTES
        for dtype in dtypes:
            length = math.prod(self._shape) * dtype.itemsize
            self._parts.append(slice(size, size + length))
            size += length + -length % HEADER_BYTES
        self.message = Message(size, ranks, device)
        self._own = tuple(
            self.message.sent[part].view(dtype).view(self._shape)
            for part, dtype in zip(self._parts, dtypes, strict=True)
        )
        self._joined = [own.new_empty((*before, ranks * terms.k, *after)) for own in self._own]
        values, indices = self._joined
        self._starts = indices.new_empty(ranks)
        self._scratch_bytes = explain(values, terms.k, terms.axis, ids=indices, **self._order).scratch_bytes

        self._lengths: list[int] | None = None  # for which the next two were made
        self._moves: list[tuple[Any, Any, Any]] = []
        self._present: list[Any] = []

    def nominate(self, shard: Any, ids: Any) -> None:
        """Writes this rank's candidates into the message."""
        k, axis = self.terms.k, self.terms.axis
        width = min(k, shard.shape[axis])
        values, indices = self._own if width == k else (part.narrow(axis, 0, width) for part in self._own)
        topk(shard, width, axis, ids=ids, out=(values, indices), **self._order)

    def allocate(self) -> tuple[tuple[Any, Any], Any]:
        """The results, and a reserve: dropping it frees as much memory as `elect` needs."""
        values, indices = map(torch.empty_like, self._own)
        return (values, indices), self.message.sent.new_empty(self._scratch_bytes)

    def elect(self, lengths: list[int], results: tuple[Any, Any]) -> TopK:
        """Selects from the received candidates, of shards with these lengths."""
        if 0 in self._shape:
            return TopK(*results)
        if lengths != self._lengths:
            self._arrange(lengths)
        for source, starts, target in self._moves:
            if starts is None:
                target.copy_(source)
            else:
                torch.add(source, starts, out=target)
        values, indices = self._present
        return topk(values, self.terms.k, self.terms.axis, ids=indices, out=results, **self._order)

    @lasting
    def _arrange(self, lengths: list[int]) -> None:
        """Plans the join: two moves for each run of ranks that have as many candidates."""
        k, outer, inner = self.terms.k, self._outer, self._inner
        self._lengths = starts = None
        if not self.terms.has_ids:
            # An empty shard at the very end may start where the index type ends.
            *firsts, total = itertools.accumulate(lengths, initial=0)
            upload(self._starts, [min(first, total - 1) for first in firsts])
            starts = self._starts.view(-1, 1, 1)
        moves, rank, filled = [], 0, 0
        for width, run in itertools.groupby(min(k, length) for length in lengths):
            count = len(list(run))
            ranks, slots = slice(rank, rank + count), slice(filled, filled + count * width)
            for part, joined, added in zip(self._parts, self._joined, (None, starts), strict=True):
                word = _WORDS[joined.itemsize]
                source = self.message.received[ranks, part].view(word).view(count, outer, k, inner)
                target = joined.view(word).view(outer, -1, inner)[:, slots].view(outer, count, width, inner)
                source = source[:, :, :width].transpose(0, 1)
                moves.append((source, None if added is None else added[ranks], target))
            rank, filled = ranks.stop, slots.stop
        self._present = [joined.narrow(self.terms.axis, 0, filled) for joined in self._joined]
        self._moves, self._lengths = moves, lengths
