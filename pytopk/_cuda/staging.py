"""Running a call on another device than its arrays', by way of copies."""

from typing import Any

import numpy as np

from pytopk._core import engine
from pytopk._core.call import Arrays, Call, top_one_call
from pytopk._core.view import BYTE, HOST, INT32, NO_MEMORY, Item, View
from pytopk._cuda import driver, memory, streams


def _empty(device: int, shape: tuple[int, ...], item: Item, stream: int) -> View:
    if device != HOST:
        return memory.empty(device, shape, item, stream)
    words = np.empty(shape, f"u{item.size}")
    return View(words, words.ctypes.data, shape, None, item, HOST)


def _copy_bytes(source: View, source_address: int, target: View, size: int) -> None:
    """Copies to the start of `target`, on another device, in the order of both views' streams."""
    if HOST in (source.device, target.device):
        name, gpu = ("cuMemcpyHtoDAsync", target) if source.device == HOST else ("cuMemcpyDtoHAsync", source)
        with driver.context(gpu.device):
            driver.call(name, target.address, source_address, size, gpu.stream)
            driver.call("cuStreamSynchronize", gpu.stream)
        return
    with driver.context(target.device):
        writable = streams.Event(target.stream)
    with driver.context(source.device):
        writable.precede(source.stream)
        to = target.address, driver.primary_context(target.device)
        origin = source_address, driver.primary_context(source.device)
        driver.call("cuMemcpyPeerAsync", *to, *origin, size, source.stream)
        copied = streams.Event(source.stream)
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


def send(x: View, device: int, stream: int) -> View:
    """A copy of x on `device`. It keeps its strides, unless that would move more bytes than packing it."""
    if x.device == device:
        return x
    if x.nbytes == 0:
        return _empty(device, x.shape, x.item, stream)
    if _has_gaps(x):
        packed = _empty(x.device, x.shape, x.item, x.stream)
        _copy_items(x, packed)
        x = packed
    low, high = x.bounds()
    block = _empty(device, (high - low,), BYTE, stream)
    _copy_bytes(x, low, block, high - low)
    return View(block, block.address + x.address - low, x.shape, x.strides, x.item, device, stream)


def _fetch(result: View, target: View) -> None:
    if target.strides == result.strides:
        _copy_bytes(result, result.address, target, result.nbytes)
    else:
        _copy_items(send(result, target.device, target.stream), target)


def layouts_when_sent(arrays: Arrays) -> Arrays:
    """The layouts, with no memory, that the inputs' copies have."""

    def layout(view: View) -> View:
        strides = None if view.nbytes == 0 or _has_gaps(view) else view.strides
        return View(None, NO_MEMORY, view.shape, strides, view.item, view.device)

    return Arrays([view and layout(view) for view in arrays.inputs])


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


def run_on(device: int, call: Call, arrays: Arrays, stream: int) -> None:
    """`stream` belongs to x's GPU if it is on one, and otherwise to `device`."""
    for view in (*arrays.inputs, *arrays.results):
        if view:
            view.stream = stream
    if arrays.x.device != HOST:
        stream = streams.PER_THREAD
    results = [_empty(device, call.shape, target.item, stream) for target in arrays.results]
    inputs = [view and send(view, device, stream) for view in arrays.inputs]
    engine.run(call, Arrays(inputs, results), stream, memory)
    for result, target in zip(results, arrays.results, strict=True):
        _fetch(result, target)
