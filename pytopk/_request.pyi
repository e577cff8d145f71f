from dataclasses import dataclass
from typing import Any

from pytopk._adapters.base import Adapter
from pytopk._core.call import Arrays, Call
from pytopk._core.results import Plan, TopK

def swap_overrides(overrides: tuple[Any, ...] | None) -> tuple[Any, ...] | None: ...
def open_call(k: object, largest: object, nan: object, by: object) -> Call: ...
def adapter_of(array: object) -> Adapter: ...
def renamed(name: str, error: Exception) -> str: ...

@dataclass(frozen=True)
class Request:
    name: str
    x: Any
    k: Any
    axis: Any = -1
    largest: Any = True
    sorted: Any = True
    nan: Any = "largest"
    by: Any = None
    lengths: Any = None
    ids: Any = None
    keepdims: Any = False
    index_dtype: Any = None
    out: Any = None
    device: Any = None
    stream: Any = None
    @property
    def arrays(self) -> Arrays: ...
    def run_on_memory(self, most_threads: int = 0) -> Any: ...
    def check_alone(self) -> Call: ...
    def run_reference(self, method: str) -> TopK: ...
    def explain(self, facts: tuple[int, int, int] | None = None) -> Plan: ...
    def sampled_positions(self) -> list[int]: ...
