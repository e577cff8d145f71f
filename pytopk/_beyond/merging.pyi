from typing import Any

from pytopk._adapters.base import Adapter
from pytopk._core.call import Call
from pytopk._core.view import Item, View

class Best:
    values: View
    indices: View
    arrays: tuple[Any, Any]
    def __init__(self, values: View, indices: View) -> None: ...

class Merger:
    def __init__(self, call: Call, axis: int, adapter: Adapter, device: int) -> None: ...
    def add_best(self, best: Best | None, other: Best, index_item: Item = ...) -> Best: ...
    def with_chunk(self, parts: tuple[Best, ...], chunk: View, offset: int) -> tuple[Best, ...]: ...
    def with_part(self, parts: tuple[Best, ...], part: Best) -> tuple[Best, ...]: ...
