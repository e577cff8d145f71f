"""How a type checker learns the type of a result from that of the input.

The libraries are told apart by their methods. Naming their classes would not do: to a user who lacks a
library its class is `Any`, which every input matches.
"""

from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from numpy.typing import NDArray

if TYPE_CHECKING:
    Array = TypeVar("Array", default=Any)
else:
    Array = TypeVar("Array")  # the GPU tests' Python has no defaults


class TorchTensor[Result](Protocol):
    """A subclass, such as a parameter, gives plain tensors."""

    @property
    def ndim(self) -> int: ...
    def new_empty(self, size: tuple[int], /) -> Result: ...
    def reshape(self, extent: int, /) -> Any: ...


class JaxArray[Result](Protocol):
    def block_until_ready(self) -> Result: ...


class CupyArray[Result](Protocol):
    def reduced_view(self) -> Result: ...


class DaskArray[Result](Protocol):
    """Its own methods have no annotations."""

    @property  # type: ignore[misc]
    def __class__(self) -> type[Result]: ...  # type: ignore[override]
    @property
    def numblocks(self) -> object: ...


# Any other input gives a NumpyArray, or on a GPU a DLPack array that can stand in for one in `from_dlpack`.
type LibraryArray[Result] = TorchTensor[Result] | JaxArray[Result] | CupyArray[Result]
type NumpyArray = NDArray[Any]
