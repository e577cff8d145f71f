"""Stream handles, and the order between streams. The streams' GPU must be current, except to parse one."""

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pytopk._core.view import View
from pytopk._cuda import driver, keeper
from pytopk._cuda.events import Event

LEGACY = 1  # also known as 0
PER_THREAD = 2


def parse_stream(stream: Any) -> int:
    """The handle of any form of the `stream` argument."""
    if type(stream) is int and 0 <= stream < 2**64:
        return stream or LEGACY
    if hasattr(stream, "__cuda_stream__"):
        handle = stream.__cuda_stream__()[1]
    elif type(stream).__name__ in ("CUstream", "cudaStream_t"):
        handle = int(stream)
    else:  # older PyTorch and CuPy streams, or an integer
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if isinstance(handle, bool) or not hasattr(handle, "__index__"):
        raise TypeError(f"stream must be a CUDA stream or its integer handle, not {stream!r}")
    if not 0 <= handle < 2**64:
        raise ValueError(f"stream={stream!r} is not a CUDA stream's handle")
    return operator.index(handle) or LEGACY


def is_capturing(stream: int) -> bool:
    # The query fails for the legacy stream while a stream that it synchronizes with is captured.
    return stream > LEGACY and bool(driver.call("cuStreamIsCapturing", stream))


@contextmanager
def borrowing(views: Sequence[View], stream: int, *, freed_in_stream_order: bool) -> Iterator[None]:
    """Orders work on `stream` after the producers of `views`, and their release after that work.

    The keeper holds the arrays until the work is done. PyTorch's `record_stream` would serve PyTorch alone,
    and touches the stream when the tensor dies, by when the caller may have destroyed it.
    """
    producers = {view.stream or LEGACY for view in views} - {stream}
    if producers and is_capturing(stream):
        # A graph cannot depend on work outside it: whoever launches it orders that.
        producers = set(filter(is_capturing, producers))
    for producer in producers:
        Event(producer).precede(stream)
    try:
        yield
    finally:
        if producers or not freed_in_stream_order:
            if is_capturing(stream):
                for producer in producers:
                    Event(stream).precede(producer)
            else:
                keeper.keep(views, Event(stream))
