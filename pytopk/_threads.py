"""How many threads a CPU call may use."""

import os
from typing import SupportsIndex

import threadpoolctl

from pytopk._core import engine
from pytopk._core.options import parse_integer

MOST_THREADS = 4096
USABLE_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def set_num_threads(n: SupportsIndex) -> None:
    """Let each later CPU call, from any Python thread, use up to `n` threads.

    Results do not depend on the number. ``threadpoolctl`` sets it too, as the ``user_api`` ``"pytopk"``.

    :raises TypeError: ``n`` is not an integer.
    :raises ValueError: ``n`` is not between 1 and 4096.
    """
    count = parse_integer("n", n)
    if not 1 <= count <= MOST_THREADS:
        raise ValueError(f"n={count} is out of range: it must lie between 1 and {MOST_THREADS}")
    engine.set_cpu_threads(count)


def get_num_threads() -> int:
    """The most threads that a CPU call uses. At first, the cores that the process could use at import."""
    return engine.get_cpu_threads()


class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = internal_api = "pytopk"
    filename_prefixes = ("engine",)
    check_symbols = ("pytopk_engine",)

    def get_num_threads(self) -> int:
        return get_num_threads()

    def set_num_threads(self, num_threads: int) -> None:
        # The limit may be meant for other libraries, which take any number and read 0 as their default.
        set_num_threads(min(num_threads, MOST_THREADS) if num_threads > 0 else USABLE_CORES)

    def get_version(self) -> str:
        return engine.VERSION


threadpoolctl.register(_Controller)
set_num_threads(USABLE_CORES)
