"""The memory that this process has in use. It needs glibc."""

import ctypes
import gc
import resource
import sys
from pathlib import Path

import numpy as np
from support import cuda

from pytopk._cuda import keeper

# What caches may add after the warm-up. Over 5,000 cases, the first two show a leak of about 100 bytes
# a case, or of one object in five. The third is for what malloc does not see, such as the stacks of threads.
ALLOWANCES = {"heap bytes": 2**19, "Python objects": 1000, "resident bytes": 2**26, "GPU bytes": 0}

# A thread's own heap may keep 64 MiB of freed memory, which malloc_trim does not return.
ENVIRONMENT = {"MALLOC_ARENA_MAX": "1"}

_clear_type_cache = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache  # before 3.13


class _HeapInfo(ctypes.Structure):
    _NAMES = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
    _fields_ = tuple((name, ctypes.c_size_t) for name in _NAMES.split())


def _fill_numpy_caches():
    """NumPy keeps a few freed blocks of each small size, which would add up to megabytes."""
    for size in range(1024):
        [np.empty(size, np.uint8) for _ in range(8)]


def read(library):
    """By the names of ALLOWANCES. The GPU's figure is of this process's allocators, since others share it."""
    keeper.sweeper().submit(int).result()  # it has let go of all that earlier calls read
    _fill_numpy_caches()
    _clear_type_cache()  # it keeps thousands of names alive
    gc.collect()
    on_gpu = cuda.pooled_bytes() + library.allocated_on_gpu() if library.on_gpu or library.device else 0
    libc = ctypes.CDLL(None)
    libc.malloc_trim(0)
    libc.mallinfo2.restype = _HeapInfo
    heap = libc.mallinfo2()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    readings = heap.uordblks + heap.hblkhd, sys.getallocatedblocks(), resident, on_gpu
    return dict(zip(ALLOWANCES, readings, strict=True))


def growth(readings):
    """From the first to the last. That of the heap leaves out one step, as a large table may double once."""
    grown = {gauge: readings[-1][gauge] - readings[0][gauge] for gauge in ALLOWANCES}
    grown["heap bytes"] -= int(np.diff([each["heap bytes"] for each in readings]).max(initial=0))
    return grown
