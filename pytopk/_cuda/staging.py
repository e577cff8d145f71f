"""Running a call on another device than its arrays', by way of copies."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytopk._core import engine
from pytopk._core.call import Arrays, Call, top_one_call
from pytopk._core.results import Plan
from pytopk._core.view import BYTE, HOST, INT32, NO_MEMORY, Item, View
from pytopk._cuda import driver, memory, streams
from pytopk._cuda.events import Event
from pytopk._tiles import cutting, files, tiling, views
from pytopk._tiles.cutting import Budget, Runs
from pytopk._tiles.pieces import ON_HOST, Store, Tile

BUDGET = Budget(tile_bytes=256 << 20, run_bytes=16 << 10, least_ratio=16)
_LEAST_LINE_BYTES = 1 << 10  # of a copy in two dimensions; NumPy packs shorter ones sooner
_MOST_PITCH = 2**31 - 1


def _empty(device: int, shape: tuple[int, ...], item: Item, stream: int) -> View:
    return views.empty(shape, item) if device == HOST else memory.empty(device, shape, item, stream)


def _copy_bytes(source: View, source_address: int, target: View, size: int) -> None:
    """Copies to the start of `target`, on another device, in the order of both views' streams."""
    if HOST in (source.device, target.device):
        name, gpu = ("cuMemcpyHtoDAsync", target) if source.device == HOST else ("cuMemcpyDtoHAsync", source)
        with driver.context(gpu.device):
            driver.call(name, target.address, source_address, size, gpu.stream)
            driver.call("cuStreamSynchronize", gpu.stream)
        return
    with driver.context(target.device):
        writable = Event(target.stream)
    with driver.context(source.device):
        writable.precede(source.stream)
        to = target.address, driver.primary_context(target.device)
        origin = source_address, driver.primary_context(source.device)
        driver.call("cuMemcpyPeerAsync", *to, *origin, size, source.stream)
        copied = Event(source.stream)
    with driver.context(target.device):
        copied.precede(target.stream)


def _with_unit_axis(view: View) -> View:
    shape, strides = (*view.shape, 1), (*view.strides, view.item.size)
    return View(view, view.address, shape, strides, view.item, view.device)


def _copy_items(source: View, target: View) -> None:
    """Copies between two layouts on one device."""
    if source.device == HOST:
        np.copyto(target.as_words(), source.as_words())
        return
    # The driver has no general strided copy, but the top 1 of rows of one item is just that.
    rows = _with_unit_axis(source)
    indices = memory.empty(source.device, rows.shape, INT32, source.stream)
    arrays = Arrays((rows, None, None, None), (_with_unit_axis(target), indices))
    engine.run(top_one_call(rows, INT32), arrays, source.stream, memory)


def _has_gaps(view: View) -> bool:
    low, high = view.bounds()
    return high - low > view.nbytes


def _placed_as(x: View, block: View) -> View:
    """x's copy in a block of memory. Its dimensions keep their order and direction, and lose any gaps."""
    if x.nbytes == 0:
        return View(block, block.address, x.shape, None, x.item, block.device, block.stream)
    shape, strides = x.shape, list(x.strides)
    if _has_gaps(x):
        step = x.item.size
        for d in reversed(cutting.memory_order(x)):
            strides[d], step = -step if strides[d] < 0 else step, step * shape[d]
    start = sum((1 - extent) * stride for extent, stride in zip(shape, strides, strict=True) if stride < 0)
    return View(block, block.address + start, shape, strides, x.item, block.device, block.stream)


def _lines_of(x: View) -> Runs | None:
    """Its runs, if the driver can pack them on their way from the host."""
    runs = cutting.runs_of(x)
    is_regular = len(runs.steps) == 1 and runs.steps[0][1] <= _MOST_PITCH
    is_dense = runs.number * runs.size == x.nbytes
    return runs if x.device == HOST and is_regular and is_dense and runs.size >= _LEAST_LINE_BYTES else None


def _upload_lines(lines: Runs, target: View) -> None:
    api = driver.api()
    copy = api.CUDA_MEMCPY2D()
    copy.srcMemoryType, copy.srcHost = api.CUmemorytype.CU_MEMORYTYPE_HOST, lines.low
    copy.dstMemoryType, copy.dstDevice = api.CUmemorytype.CU_MEMORYTYPE_DEVICE, target.address
    copy.Height, copy.srcPitch = lines.steps[0]
    copy.WidthInBytes = copy.dstPitch = lines.size
    with driver.context(target.device):
        driver.call("cuMemcpy2DAsync", copy, target.stream)
        driver.call("cuStreamSynchronize", target.stream)


def send(x: View, device: int, stream: int) -> View:
    """A copy of x on `device`. It keeps its strides, unless that would move more bytes than packing it."""
    if x.device == device:
        return x
    if x.nbytes == 0:
        return _empty(device, x.shape, x.item, stream)
    lines = None
    if _has_gaps(x) and not (lines := _lines_of(x)):
        packed = _placed_as(x, _empty(x.device, (x.nbytes,), BYTE, x.stream))
        _copy_items(x, packed)
        x = packed
    low, high = x.bounds()
    block = _empty(device, (min(high - low, x.nbytes),), BYTE, stream)
    if lines:
        _upload_lines(lines, block)
    else:
        _copy_bytes(x, low, block, block.nbytes)
    return _placed_as(x, block)


def _fetch(result: View, target: View) -> None:
    if target.as_words().flags.c_contiguous:
        _copy_bytes(result, result.address, target, result.nbytes)
    else:
        _copy_items(send(result, target.device, target.stream), target)


def upload_ks(arrays: Arrays, stream: int, allocator: Any) -> Arrays:
    """Brings an array of k from the host to x's GPU, without waiting for the stream."""
    x, lengths, ks, ids = arrays.inputs
    assert ks is not None
    words = ks.as_words().copy()  # pageable, so the driver has taken the bytes when the copy returns
    with driver.context(x.device):
        if streams.is_capturing(stream):
            raise ValueError("k is an array on the host, which a CUDA graph cannot hold; move it to the GPU")
        block = allocator.scratch(x.device, words.nbytes, stream)
        driver.call("cuMemcpyHtoDAsync", block.address, words.ctypes.data, words.nbytes, stream)
    ks = View(block, block.address, ks.shape, None, ks.item, x.device, stream)
    return Arrays((x, lengths, ks, ids), arrays.results)


@dataclass
class _OnGpu(Store):
    """Spares the results of each piece their way to the host."""

    device: int
    stream: int

    def empty(self, shape: tuple[int, ...], item: Item) -> View:
        return memory.empty(self.device, shape, item, self.stream)

    def run(self, call: Call, arrays: Arrays) -> None:
        engine.run(call, arrays, self.stream, memory)

    def fetch(self, view: View) -> View:
        return send(view, HOST, 0)

    def keep(self, view: View) -> View:
        return send(view, self.device, self.stream)


def _run_whole(device: int, stream: int, call: Call, arrays: Arrays) -> None:
    for view in (*arrays.inputs, *arrays.results):
        if view:
            view.stream = stream
    if arrays.x.device != HOST:
        stream = streams.PER_THREAD
    targets = arrays.results
    results = [
        each if each.device == device else _empty(device, call.shape, each.item, stream) for each in targets
    ]
    inputs = [view and send(view, device, stream) for view in arrays.inputs]
    engine.run(call, Arrays(inputs, results), stream, memory)
    for result, target in zip(results, targets, strict=True):
        if result is not target:
            _fetch(result, target)


def _tiles(call: Call, arrays: Arrays, file: files.MappedFile | None, store: Store) -> Iterable[Tile]:
    if arrays.x.device != HOST:
        return [Tile(call, arrays)]
    budget = BUDGET._replace(run_bytes=files.BUDGET.run_bytes) if file else BUDGET
    moved = sum(view.nbytes for view in (*arrays.inputs, *arrays.results) if view)
    return tiling.tiles(call, arrays, budget, max(moved, files.bytes_touched(arrays.x) if file else 0), store)


def run_on(device: int, call: Call, arrays: Arrays, stream: int) -> None:
    """Host arrays go in tiles. `stream` belongs to x's GPU if it is on one, and otherwise to `device`."""
    file = files.file_under(arrays.x)
    tiles = _tiles(call, arrays, file, _OnGpu(device, stream))
    with driver.context(arrays.x.device if device == HOST else device):
        files.run_tiles(tiles, file, functools.partial(_run_whole, device, stream))


def explain_on(device: int, call: Call, arrays: Arrays) -> Plan:
    nowhere = View(None, NO_MEMORY, (), None, BYTE, arrays.x.device)

    def plan_of(tile: Tile) -> Plan:
        layouts = [view and _placed_as(view, nowhere) for view in tile.arrays.inputs]
        plan = engine.explain(tile.call, Arrays(layouts), device)
        return plan._replace(scratch_bytes=plan.scratch_bytes + tile.held_bytes)

    tiles = _tiles(call, tiling.with_results(call, arrays), files.file_under(arrays.x), ON_HOST)
    return tiling.overall_plan(map(plan_of, tiles))
