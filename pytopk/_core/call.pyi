from collections.abc import Sequence
from typing import Any

from pytopk._core.view import Item, View

FUNCTIONS: tuple[str, ...]

class Call:
    name: str
    axis: int
    k: int
    shape: tuple[int, ...]
    value_item: Item
    index_item: Item | None
    items: tuple[Item, ...]
    is_empty: bool
    most_threads: int
    overrides: Any
    def adapted(self, axis: int, shape: tuple[int, ...], index_item: Item | None) -> Call: ...
    def ranking(self, x: View, axis: int | None, k: int) -> Call: ...
    def merging(self, arrays: Arrays, axis: int, offset: int, index_item: Item) -> Call: ...

def top_one_call(x: View, index_item: Item) -> Call: ...

class Arrays:
    x: View
    lengths: View | None
    ks: View | None
    ids: View | None
    inputs: tuple[View, View | None, View | None, View | None]
    results: list[View]
    best: tuple[View, View] | None
    def __init__(
        self,
        inputs: Sequence[View | None],
        results: Sequence[View] = (),
        best: tuple[View, View] | None = None,
    ) -> None: ...
