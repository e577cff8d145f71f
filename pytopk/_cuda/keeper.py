"""Holds arrays until the GPU is done with them.

Each call lets go of what earlier ones have finished with, and a thread sees to the rest a little later. If it
took every array itself, passing the GIL back and forth would treble a small call's time.
"""

import functools
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from pytopk._core.view import View
from pytopk._cuda import driver
from pytopk._cuda.events import Event

if TYPE_CHECKING:
    from concurrent.futures import Executor

_SWEEP_DELAY = 0.002  # seconds

# Any thread may take an entry at any time, so one is taken out before it is looked at.
_held: deque[tuple[Sequence[View], Event]] = deque()
_sweep_is_due = threading.Lock()


@functools.cache
def sweeper() -> "Executor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(1, "pytopk-keeper")


def _sweep() -> None:
    time.sleep(_SWEEP_DELAY)
    _sweep_is_due.release()  # whoever adds or puts back an entry from here on calls for another sweep
    with suppress(IndexError):
        for _ in range(len(_held)):
            views, done = _held.popleft()
            with driver.context(views[0].device):
                done.wait()


def _release_finished() -> None:
    with suppress(IndexError):
        while _held:
            views, done = _held.popleft()
            if not done.is_reached():
                _held.appendleft((views, done))
                return


def keep(views: Sequence[View], done: Event) -> None:
    """Their GPU must be current."""
    _held.append((views, done))
    _release_finished()
    if _sweep_is_due.acquire(blocking=False):
        with suppress(RuntimeError):  # the main thread has returned, so only later calls can release them
            sweeper().submit(_sweep)
