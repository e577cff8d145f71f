"""Stream handles, and the order between streams. The streams' GPU must be current, except to parse one."""

import functools
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from pytopk._core.view import View
from pytopk._cuda import driver

if TYPE_CHECKING:
    from concurrent.futures import Executor

LEGACY = 1  # also known as 0
PER_THREAD = 2
_EVENT_FLAGS = 3  # CU_EVENT_BLOCKING_SYNC and CU_EVENT_DISABLE_TIMING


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


class Event:
    """The point that a stream's queue has reached now."""

    _handle = None

    def __init__(self, stream: int) -> None:
        self._handle = driver.call("cuEventCreate", _EVENT_FLAGS)
        driver.call("cuEventRecord", self._handle, stream)

    # The default argument survives the clearing of globals at exit.
    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if self._handle is not None and not is_finalizing():
            driver.api().cuEventDestroy(self._handle)

    def precede(self, stream: int) -> None:
        driver.call("cuStreamWaitEvent", stream, self._handle, 0)

    def wait(self) -> None:
        driver.call("cuEventSynchronize", self._handle)


@functools.cache
def _keeper() -> "Executor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(1, "pytopk-keeper")


def _keep_until(event: Event, views: Sequence[View]) -> None:
    with driver.context(views[0].device):
        event.wait()


@contextmanager
def borrowing(views: Sequence[View], stream: int, *, freed_in_stream_order: bool) -> Iterator[None]:
    """Orders work on `stream` after the producers of `views`, and their release after that work.

    A thread holds the arrays until the work is done. PyTorch's `record_stream` would serve PyTorch alone, and
    touches the stream when the tensor dies, by when the caller may have destroyed it.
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
                _keeper().submit(_keep_until, Event(stream), views)
