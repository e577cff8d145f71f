"""One block of memory for the arrays of many cases, so that a GPU is waited for once for them all."""

import ctypes

import numpy as np
from support import cuda
from support.layouts import byte_span, poisoned

_ALIGNMENT = 256  # of each array's slot, so that a case lies alike in any batch


def _slot_size(array):
    low, size = byte_span(array)
    return (low % 16 + size) // _ALIGNMENT * _ALIGNMENT + 2 * _ALIGNMENT


class Arena:
    """Copies of groups of named arrays, with their strides, gaps and alignment, and poison between them."""

    def __init__(self, groups, on_gpu):
        self.bytes = poisoned(sum(_slot_size(x) for group in groups for x in group.values()), np.uint8)
        self.groups, self._bounds = [], [0]
        for group in groups:
            start, copies = self._bounds[-1], {}
            for name, x in group.items():
                copies[name] = self._copy(x, start)
                start += _slot_size(x)
            self.groups.append(copies)
            self._bounds.append(start)
        self._before = self.bytes.copy()
        self.mirror = cuda.Mirror(self.bytes) if on_gpu else None

    def _copy(self, x, start):
        low, size = byte_span(x)
        start += low % 16
        ctypes.memmove(self.bytes.ctypes.data + start, low, size)
        copy = np.ndarray(x.shape, x.dtype, self.bytes, start + x.ctypes.data - low, x.strides)
        copy.flags.writeable = x.flags.writeable
        return copy

    def offset(self, view):
        return view.ctypes.data - self.bytes.ctypes.data

    def address(self, view):
        """On the arena's device."""
        return self.mirror.address(view) if self.mirror else view.ctypes.data

    def refresh(self):
        """Shows in the copies what was written to them."""
        if self.mirror:
            self.mirror.download()

    def stray_write(self, number, written):
        """Describes the first change to a group's slots outside the arrays `written`, if there is one."""
        for view in written:
            words = f"u{view.itemsize}"
            np.ndarray(view.shape, words, self._before, self.offset(view), view.strides)[...] = view.view(
                words
            )
        slots = slice(*self._bounds[number : number + 2])
        changed = self.bytes[slots] != self._before[slots]
        return f"byte {changed.argmax()} of the arguments' memory was overwritten" if changed.any() else None
