from collections.abc import Sequence
from typing import Any

import numpy as np

HOST: int
NO_MEMORY: int
NATIVE_ITEMS: list[Item]
BYTE: Item
INT32: Item
INT64: Item

def device_name(device: int) -> str: ...
def native_item(item: Item) -> Item: ...
def item_of(dtype: object) -> Item: ...

class Item:
    name: str
    size: int
    byte_swapped: bool
    def numpy_dtype(self) -> np.dtype[Any]: ...

class View:
    owner: Any
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    nbytes: int
    item: Item
    device: int
    stream: int
    writeable: bool
    traced: bool
    def __init__(
        self,
        owner: object,
        address: int,
        shape: Sequence[int],
        strides: Sequence[int] | None,
        item: Item,
        device: int,
        stream: int = 0,
        writeable: bool = True,
    ) -> None: ...
    def bounds(self) -> tuple[int, int]: ...
    def as_words(self) -> np.ndarray[Any, Any]: ...
