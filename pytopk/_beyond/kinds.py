"""What all the chunks of one array have in common."""

from dataclasses import dataclass
from typing import Any, NoReturn

from pytopk._adapters import adapter_of_library
from pytopk._adapters.base import Adapter
from pytopk._beyond.merging import Best
from pytopk._core.options import parse_axis
from pytopk._core.results import TopK
from pytopk._core.view import HOST, INT32, Item, View, device_name, native_item
from pytopk._devices import choose_device
from pytopk._request import adapter_of, renamed


@dataclass(slots=True)
class Kind:
    library: str
    device: int
    item: Item
    axis: int  # from 0
    other_extents: tuple[int, ...]

    @property
    def rank(self) -> int:
        return len(self.other_extents) + 1

    def shape(self, width: Any) -> tuple[Any, ...]:
        return (*self.other_extents[: self.axis], width, *self.other_extents[self.axis :])

    def adapter(self) -> Adapter:
        """One that works on memory. A pickle may name a device that is not here."""
        if self.device != HOST:
            choose_device(device_name(self.device), HOST)
        return adapter_of_library(self.library).on_memory()

    def index_item(self, length: int) -> Item:
        item = adapter_of_library(self.library).index_item(None)
        if item is INT32 and (length > 2**31 or self.item.size == 8):
            raise ValueError(f"{length} items of {self.item} need JAX's 64-bit mode: set jax_enable_x64")
        return item

    def result(self, best: Best) -> TopK:
        return TopK(*map(adapter_of_library(self.library).adopt, best.arrays))

    def refuse(self, other: "Kind", name: str) -> NoReturn:
        """Raises for the first difference."""

        def message(trait: str, given: object, wanted: object) -> str:
            return f"{name} {trait} {given}, but the first chunk {trait} {wanted}"

        if other.device != self.device:
            raise ValueError(message("is on", device_name(other.device), device_name(self.device)))
        if other.library != self.library:
            raise TypeError(message("belongs to", other.library, self.library))
        if other.item is not self.item:
            raise TypeError(message("has dtype", other.item, self.item))
        shapes = (str(kind.shape("n")).replace("'", "") for kind in (other, self))
        raise ValueError(message("has shape", *shapes))


def view_chunk(chunk: Any, axis: int, name: str = "chunk") -> tuple[Kind, Adapter, View]:
    """Its kind, the adapter that works on its memory, and a view of that."""
    try:
        adapter = adapter_of(chunk)
        view = adapter.view(chunk, None)
    except TypeError as error:
        raise TypeError(renamed(name, error)) from None
    if view.traced:
        raise ValueError(
            f"{name} requires grad or is being traced, which cannot be followed here. Select from a detached "
            "copy, outside any transform, and gather the values by the indices"
        )
    worker = adapter.on_memory()
    if worker is not adapter:
        view = worker.view(chunk, None)
    shape = view.shape
    axis = parse_axis(axis, len(shape))
    library = "numpy" if adapter.library == "dlpack" and view.device == HOST else adapter.library
    return (
        Kind(library, view.device, native_item(view.item), axis, shape[:axis] + shape[axis + 1 :]),
        worker,
        view,
    )
