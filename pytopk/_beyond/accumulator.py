"""Top-k of a stream of chunks."""

import threading
from dataclasses import replace
from functools import reduce
from typing import Any, Generic, Literal, Self, SupportsIndex

from pytopk._beyond import stored
from pytopk._beyond.kinds import Kind, view_chunk
from pytopk._beyond.merging import Best, Merger
from pytopk._beyond.ranges import Ranges
from pytopk._core.array_types import Array
from pytopk._core.options import parse_axis, parse_integer
from pytopk._core.results import TopK
from pytopk._core.rules import parse_count
from pytopk._request import open_call

_MOST_ITEMS = 2**63 - 1


class Accumulator(Generic[Array]):  # noqa: UP046, for the default of Array
    """The top k of an array that arrives in chunks, in any order.

    The result is bit for bit that of :func:`topk` on the whole array. The state is at most about 2k items a
    row, on the device of the chunks. On a GPU no method waits, but for pickling. Threads may share an
    accumulator. The arguments are those of :func:`topk`, except that ``axis`` must be an integer.

    >>> import pytopk
    >>> best = pytopk.Accumulator(2)
    >>> best.update([4, 9, 1])
    >>> best.update([9, 7])
    >>> best.result()
    TopK(values=array([9, 9]), indices=array([1, 3]))
    """

    __module__ = "pytopk"  # the name that pickles hold

    def __init__(
        self,
        k: SupportsIndex,
        axis: SupportsIndex = -1,
        *,
        largest: bool = True,
        nan: Literal["largest", "last"] = "largest",
        by: Literal["abs"] | None = None,
    ) -> None:
        self._call = open_call(k, largest, nan, by)
        axis = parse_integer("axis", axis)
        self._options: dict[str, Any] = dict(k=self._call.k, axis=axis, largest=bool(largest), nan=nan, by=by)
        self._lock = threading.Lock()
        self._seen = Ranges()
        self._kind: Kind | None = None
        self._parts: tuple[Best, ...] = ()

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self._options.items())
        return f"<Accumulator({options}) of {sum(stop - start for start, stop in self._seen)} items a row>"

    def update(self, chunk: Any, offset: SupportsIndex | None = None) -> None:
        """Take in a chunk. It is not kept, so its memory may be reused for the next one.

        If this raises, the accumulator is as it was.

        :param chunk: An array that :func:`topk` takes, of any length along ``axis``. The first chunk fixes
            the array library, device, dtype and other extents.
        :param offset: Where the chunk starts along ``axis``; by default, after the furthest item seen.
        :raises ValueError: The chunk overlaps an earlier one, has other extents or another device, or needs a
            gradient.
        :raises TypeError: It has another dtype or array library.
        """
        kind, adapter, view = view_chunk(chunk, self._options["axis"])
        length = view.shape[kind.axis]
        with self._lock:
            if self._kind is not None and kind != self._kind:
                self._kind.refuse(kind, "chunk")
            end, parts = self._seen.end, self._parts
            start = end if offset is None else parse_count("offset", offset)
            if start + length > _MOST_ITEMS:
                raise ValueError(f"offset={start} puts the chunk's end past 2**63 - 1")
            if start < end:
                self._refuse_overlap("chunk", start, start + length)
            if length == 0 and parts:
                return
            parts = Merger(self._call, kind.axis, adapter, kind.device).with_chunk(parts, view, start)
            self._commit(kind, parts, [start, start + length])

    def merge(self, other: "Accumulator") -> None:
        """Take in all that another accumulator has seen. That one is not changed.

        It may belong to another array library or device; its state is then copied here. If this raises, the
        accumulator is as it was.

        :raises ValueError: The two overlap, or differ in an option or in their chunks' other extents.
        :raises TypeError: They differ in dtype.
        """
        if not isinstance(other, Accumulator):
            raise TypeError(f"other must be an Accumulator, not {type(other).__name__}")
        other_kind, other_parts, ranges = other._snapshot()
        with self._lock:
            kind = self._kind or other_kind
            self._refuse_other_options(other._options, kind)
            if kind is None or other_kind is None:
                return
            if (moved := replace(other_kind, library=kind.library, device=kind.device)) != kind:
                kind.refuse(moved, "other")
            for start, stop in ranges:
                self._refuse_overlap("other", start, stop)
            parts = self._parts or other_parts
            if self._parts:
                parts = reduce(self._merger(kind).with_part, other_parts, parts)
            self._commit(kind, parts, Ranges(ranges).bounds)

    def result(self) -> TopK[Array]:
        """The best items so far, in new arrays of the chunks' type and on their device.

        :returns: :class:`TopK` ``(values, indices)``, sorted, with indices along the whole array. It is
            narrower than k until k items were seen.
        :raises ValueError: No chunk was seen, so the result has no shape or type.
        """
        with self._lock:
            kind, parts, end = self._kind, self._parts, self._seen.end
        if kind is None:
            raise ValueError("the accumulator has seen no chunk, so its result has no shape or dtype")
        merger, rest = self._merger(kind), None
        for part in parts[:0:-1]:
            rest = merger.add_best(rest, part)
        return kind.result(merger.add_best(rest, parts[0], kind.index_item(end)))

    def __getstate__(self) -> dict[str, Any]:
        return stored.dump(self._options, *self._snapshot())

    def __setstate__(self, state: dict[str, Any]) -> None:
        options, kind, parts, ranges = stored.load(state)
        Accumulator.__init__(self, **options)
        self._kind, self._parts, self._seen = kind, parts, Ranges(ranges)

    def __copy__(self) -> Self:
        """Shares the state, which is never written, so that nothing waits for a GPU."""
        copy = type(self)(**self._options)
        copy.merge(self)
        return copy

    def _commit(self, kind: Kind, parts: tuple[Best, ...], added: list[int]) -> None:
        place, bounds = self._seen.splice(added)
        # With no call between these stores, Ctrl-C cannot part them.
        self._kind, self._parts, self._seen.bounds[place] = kind, parts, bounds

    def _snapshot(self) -> tuple[Kind | None, tuple[Best, ...], list[tuple[int, int]]]:
        with self._lock:
            return self._kind, self._parts, list(self._seen)

    def _merger(self, kind: Kind) -> Merger:
        return Merger(self._call, kind.axis, kind.adapter(), kind.device)

    def _refuse_overlap(self, name: str, start: int, stop: int) -> None:
        if overlap := self._seen.first_overlap(start, stop):
            raise ValueError(
                f"{name} overlaps what the accumulator has seen, at positions {overlap[0]} to "
                f"{overlap[1] - 1}; pass each chunk once, with its own offset"
            )

    def _refuse_other_options(self, options: dict[str, Any], kind: Kind | None) -> None:
        for name, own in self._options.items():
            given = options[name]
            is_same_axis = (
                name == "axis" and kind and parse_axis(own, kind.rank) == parse_axis(given, kind.rank)
            )
            if given != own and not is_same_axis:
                raise ValueError(f"other has {name}={given!r}, but this accumulator has {name}={own!r}")
