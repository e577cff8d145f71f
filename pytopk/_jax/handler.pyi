from collections.abc import Iterable

from pytopk._core.call import Call
from pytopk._core.view import Item

HANDLERS: dict[str, object]

def add_step(call: Call, placement: tuple[int, int], items: Iterable[Item | None]) -> str: ...
