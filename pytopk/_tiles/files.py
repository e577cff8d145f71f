"""Mapped files: each tile is read in order, worked on, and then unmapped."""

import contextlib
import mmap
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from pytopk._core import engine
from pytopk._core.call import Arrays, Call
from pytopk._core.results import Plan
from pytopk._core.view import HOST, View
from pytopk._tiles import cutting, tiling, transposed
from pytopk._tiles.cutting import Budget
from pytopk._tiles.pieces import Tile

LEAST_BYTES = 16 << 20  # a shorter stretch of a file is left to the system
BUDGET = Budget(tile_bytes=128 << 20, run_bytes=256 << 10, least_ratio=16)
_GAP_BYTES = 32 << 10  # are read through sooner than skipped
_LONG_RUN_BYTES = 4 << 20  # past whose end the system reads only a small share more
_REQUEST_BYTES = 128 << 10  # Linux cuts a request to the device's read-ahead, which is seldom less

# The stretches of each map that the last call on them found in the page cache. Mapping a page takes longer
# than ranking it, so a further call on such a stretch runs in place and leaves it mapped.
_cached: weakref.WeakKeyDictionary[mmap.mmap, set[tuple[int, int]]] = weakref.WeakKeyDictionary()


def _disk_reads() -> int:
    """A count that grows whenever this process has to read past the cache."""
    import resource  # not on every system

    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_inblock + usage.ru_majflt


class MappedFile:
    """The stretch of a file that holds an array."""

    def __init__(self, mapping: mmap.mmap, x: View, *, may_hold_changes: bool) -> None:
        self._mapping, self._bounds, self._may_hold_changes = mapping, x.bounds(), may_hold_changes
        self._bytes = np.frombuffer(mapping, np.uint8)
        self._address = self._bytes.ctypes.data
        self.is_cached = self._bounds in _cached.get(mapping, ())

    def _advise(self, advice: int, low: int, high: int, step: int) -> None:
        first, end = (low - self._address) // mmap.PAGESIZE * mmap.PAGESIZE, high - self._address
        with contextlib.suppress(OSError):  # as for locked pages
            for start in range(first, end, step):
                self._mapping.madvise(advice, start, min(step, end - start))

    def _read(self, x: View) -> None:
        runs = cutting.runs_of(x, _GAP_BYTES)
        if runs.number * runs.size > cutting.MOST_BYTES:  # its end might push its start out of memory
            return
        for start in runs.starts():
            if runs.size < _LONG_RUN_BYTES:
                self._advise(mmap.MADV_WILLNEED, start, start + runs.size, _REQUEST_BYTES)
                continue
            # Touching it in order starts the system's own read-ahead, whose large pages are quicker to map.
            run = self._bytes[start - self._address :][: runs.size]
            for first in range(0, runs.size, _LONG_RUN_BYTES):  # so that Ctrl-C is heard
                run[first : first + _LONG_RUN_BYTES : _GAP_BYTES].max()

    def paging(self, tiles: Iterable[Tile]) -> Iterator[Tile]:
        reads = _disk_reads()
        for tile in tiles:
            x = tile.arrays.x
            is_paged = x.nbytes and not self.is_cached
            if is_paged:
                self._read(x)
            yield tile
            if is_paged and not self._may_hold_changes:
                # The pages stay in the cache, with whatever was written to them.
                self._advise(mmap.MADV_DONTNEED, *x.bounds(), sys.maxsize)
        stretches = _cached.setdefault(self._mapping, set())
        (stretches.add if _disk_reads() == reads else stretches.discard)(self._bounds)


def file_under(x: View) -> MappedFile | None:
    """The file of a NumPy array that is large enough to be worth the care."""
    low, high = x.bounds()
    if sys.platform != "linux" or x.nbytes == 0 or high - low < LEAST_BYTES:
        return None
    holder: Any = None
    owner = x.owner
    while owner is not None and not isinstance(owner, mmap.mmap):
        holder, owner = owner, owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    if owner is None:
        return None
    if isinstance(holder, np.memmap):
        return MappedFile(owner, x, may_hold_changes=holder.mode not in ("r", "r+", "w+"))
    # A bare map does not tell whether it is private, or has a file at all.
    return MappedFile(owner, x, may_hold_changes=False) if memoryview(owner).readonly else None


def bytes_touched(x: View) -> int:
    runs = cutting.runs_of(x, _GAP_BYTES)
    return runs.number * (runs.size + _GAP_BYTES) - _GAP_BYTES


def run_tiles(tiles: Iterable[Tile], file: MappedFile | None, run: Callable[[Call, Arrays], object]) -> None:
    for tile in file.paging(tiles) if file else tiles:
        run(tile.call, tile.arrays)
        tile.finish()


def _tiles_on_cpu(call: Call, arrays: Arrays, file: MappedFile | None) -> Iterable[Tile]:
    x = arrays.x
    if call.name in ("merge", "topk_grad") or x.nbytes == 0:
        return [Tile(call, arrays)]
    if tiling.forced_budget(call) or (file and (not file.is_cached or transposed.runs_across(call, x))):
        return map(transposed.in_memory_order, tiling.tiles(call, arrays, BUDGET, bytes_touched(x)))
    low, high = x.bounds()
    if high - low < LEAST_BYTES:
        return [Tile(call, arrays)]
    size = min(x.nbytes, high - low)  # of its memory, which for a broadcast array is less than of its items
    return [transposed.in_memory_order(Tile(call, arrays), most_bytes=size / 20)]


def run_on_cpu(call: Call, arrays: Arrays) -> None:
    """As `engine.run`, for host arrays that may lie in a file."""
    file = file_under(arrays.x)
    run_tiles(_tiles_on_cpu(call, arrays, file), file, partial(engine.run, stream=0, allocator=None))


def explain_on_cpu(call: Call, arrays: Arrays) -> Plan:
    def plan_of(tile: Tile) -> Plan:
        plan = engine.explain(tile.call, tile.arrays, HOST)
        return plan._replace(scratch_bytes=plan.scratch_bytes + tile.held_bytes)

    tiles = _tiles_on_cpu(call, tiling.with_results(call, arrays), file_under(arrays.x))
    return tiling.overall_plan(map(plan_of, tiles))
