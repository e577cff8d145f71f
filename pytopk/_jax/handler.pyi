from collections.abc import Iterable

from pytopk._core.view import Item
from pytopk._jax.program import Step

HANDLERS: dict[str, object]

def add_step(step: Step, items: Iterable[Item | None]) -> str: ...
