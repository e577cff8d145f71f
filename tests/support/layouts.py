"""Ways to lay an array out in memory."""

import numpy as np

POISON = 0xA5


def poisoned(shape, dtype):
    """An array of POISON bytes, so that a slot which nothing wrote shows."""
    x = np.empty(shape, dtype)
    x.reshape(-1).view(np.uint8)[:] = POISON
    return x


def is_poison(x):
    return bool((np.ascontiguousarray(x).view(np.uint8) == POISON).all())


def byte_span(x):
    """The lowest address of its items, and the bytes from there to the end of the highest."""
    low, high = np.lib.array_utils.byte_bounds(x) if x.size else (x.ctypes.data,) * 2
    return low, high - low


class _Unbacked(np.ndarray):
    """Has no memory behind it, so a failure's report must not print its items."""

    def __repr__(self):
        return f"Unbacked({self.shape}, {self.dtype}, strides={self.strides})"

    __str__ = __repr__


def unbacked(shape, dtype, item_strides):
    """An array of any size whose layout alone may be used."""
    item = np.zeros(1, dtype)
    strides = [stride * item.itemsize for stride in item_strides]
    return np.lib.stride_tricks.as_strided(item, shape, strides).view(_Unbacked)


def _filled(view, x):
    view[...] = x
    return view


def shifted(x, byte_count):
    """A contiguous copy that starts `byte_count` bytes past a 16-byte boundary."""
    memory = poisoned(x.nbytes + 32, np.uint8)
    start = (byte_count - memory.ctypes.data) % 16
    return _filled(memory[start : start + x.nbytes].view(x.dtype).reshape(x.shape), x)


def _stepped(x, step):
    return _filled(poisoned((*x.shape[:-1], x.shape[-1] * abs(step)), x.dtype)[..., ::step], x)


def _padded(x):
    return _filled(poisoned([extent + 3 for extent in x.shape], x.dtype)[(slice(1, -2),) * x.ndim], x)


def _packed_field(x):
    """Strides that are no multiple of the item size."""
    return _filled(poisoned(x.shape, [("tag", "u1"), ("item", x.dtype)])["item"], x)


def _read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


# Each gives an array equal to its argument that can be written, so these serve for `out` too.
WRITABLE_LAYOUTS = {
    "contiguous": np.copy,
    "fortran": np.asfortranarray,
    "stepped": lambda x: _stepped(x, 3),
    "stepped_backwards": lambda x: _stepped(x, -2),
    "all_reversed": lambda x: np.flip(np.flip(x).copy()),
    "padded": _padded,
    "off_by_an_item": lambda x: shifted(x, x.itemsize),
    "off_by_a_byte": lambda x: shifted(x, 1),
    "packed_field": _packed_field,
}

# Each gives an array of its argument's shape.
LAYOUTS = {
    **WRITABLE_LAYOUTS,
    "byte_swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "byte_swapped_packed": lambda x: _packed_field(x.astype(x.dtype.newbyteorder())),
    "read_only": _read_only,
    "first_axis_broadcast": lambda x: np.broadcast_to(x[:1], x.shape),
    "last_axis_broadcast": lambda x: np.broadcast_to(x[..., :1], x.shape),
}
