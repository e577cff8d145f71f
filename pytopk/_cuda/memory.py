"""GPU memory from the driver's stream-ordered pool, for arrays whose library has no allocator to lend."""

import math
import sys
from collections.abc import Callable

from pytopk._core.view import BYTE, Item, View
from pytopk._cuda import driver, streams
from pytopk._cuda.events import Event


class Allocation:
    """Freed in the order of the stream that allocated it, when the last reference goes."""

    address = 0
    _last_use: Event | None = None

    def __init__(self, device: int, size: int, stream: int) -> None:
        self._device = device
        self._stream = stream
        if size:
            with driver.context(device):
                self.address = int(driver.call("cuMemAllocAsync", size, stream))

    def outlive_stream(self, last_use: Event) -> None:
        """Frees on the legacy stream instead, since the caller may destroy theirs first."""
        self._stream = streams.LEGACY
        self._last_use = last_use

    # The default argument survives the clearing of globals at exit.
    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if self.address and not is_finalizing():
            with driver.context(self._device):
                if self._last_use is not None:
                    self._last_use.precede(self._stream)
                driver.call("cuMemFreeAsync", self.address, self._stream)


def empty(device: int, shape: tuple[int, ...], item: Item, stream: int) -> View:
    allocation = Allocation(device, math.prod(shape) * item.size, stream)
    return View(allocation, allocation.address, shape, None, item, device, stream)


def scratch(device: int, size: int, stream: int) -> View:
    return empty(device, (size,), BYTE, stream)
