"""How a type checker learns the type of a result from that of the input.

The libraries are told apart by their methods. Naming their classes would not do: to a user who lacks a
library its class is `Any`, which every input matches.
"""

from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from numpy.typing import NDArray

if TYPE_CHECKING:
    import typing_extensions  # for the default, which typing has only from Python 3.13

    Array = typing_extensions.TypeVar("Array", default=Any)
else:
    Array = TypeVar("Array")

_Result = TypeVar("_Result", covariant=True)


class TorchTensor(Protocol[_Result]):
    """A subclass, such as a parameter, gives plain tensors."""

    @property
    def ndim(self) -> int: ...
    def new_empty(self, size: tuple[int], /) -> _Result: ...
    def reshape(self, extent: int, /) -> Any: ...


class JaxArray(Protocol[_Result]):
    def block_until_ready(self) -> _Result: ...


class CupyArray(Protocol[_Result]):
    def reduced_view(self) -> _Result: ...


class DaskArray(Protocol[_Result]):
    """Its own methods have no annotations."""

    @property  # type: ignore[misc]
    def __class__(self) -> type[_Result]: ...  # type: ignore[override]
    @property
    def numblocks(self) -> object: ...


# Any other input gives a NumpyArray, or on a GPU a DLPack array that can stand in for one in `from_dlpack`.
LibraryArray: TypeAlias = TorchTensor[Array] | JaxArray[Array] | CupyArray[Array]
NumpyArray: TypeAlias = NDArray[Any]
