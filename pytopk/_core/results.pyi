# TopK is generic here alone. At run time it stays a plain named tuple, which is what frameworks look for.
from typing import Any, Generic, NamedTuple, TypeVar

_Array = TypeVar("_Array", covariant=True, default=Any)

class TopK(NamedTuple, Generic[_Array]):
    values: _Array
    indices: _Array

class Plan(NamedTuple):
    device: str
    strategy: str
    launches: int
    scratch_bytes: int
    threads: int
    split: int
