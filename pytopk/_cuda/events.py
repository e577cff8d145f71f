"""Events. Their stream's GPU must be current."""

import sys
from collections.abc import Callable

from pytopk._cuda import driver

_FLAGS = 3  # CU_EVENT_BLOCKING_SYNC and CU_EVENT_DISABLE_TIMING


class Event:
    """The point that a stream's queue has reached now."""

    _handle = None

    def __init__(self, stream: int) -> None:
        self._handle = driver.call("cuEventCreate", _FLAGS)
        driver.call("cuEventRecord", self._handle, stream)

    # The default argument survives the clearing of globals at exit.
    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if self._handle is not None and not is_finalizing():
            driver.api().cuEventDestroy(self._handle)

    def precede(self, stream: int) -> None:
        driver.call("cuStreamWaitEvent", stream, self._handle, 0)

    def is_reached(self) -> bool:
        return not driver.api().cuEventQuery(self._handle)[0]

    def wait(self) -> None:
        driver.call("cuEventSynchronize", self._handle)
