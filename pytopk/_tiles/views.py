"""Between views of host memory and NumPy arrays, which do the slicing."""

from typing import Any

import numpy as np

from pytopk._core.view import HOST, Item, View
from pytopk._tiles.cutting import Box

Array = np.ndarray[Any, Any]


def view_of(array: Array, item: Item) -> View:
    return View(array, array.ctypes.data, array.shape, array.strides, item, HOST)


def empty(shape: tuple[int, ...], item: Item) -> View:
    return view_of(np.empty(shape, f"u{item.size}"), item)


def integers(view: View) -> Array:
    return view.as_words().view(view.item.numpy_dtype())


def part(view: View, box: Box) -> View:
    """The share of a box in a view that broadcasts to the array which was cut."""
    own = box[len(box) - len(view.shape) :]
    cuts = [slice(None) if extent == 1 else cut for extent, cut in zip(view.shape, own, strict=True)]
    index: Any = (*cuts, ...)  # which keeps an array of rank 0 an array
    return view_of(view.as_words()[index], view.item)
