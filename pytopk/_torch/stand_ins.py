"""Lets torch.compile trace compiled functions, at no cost to eager calls and without importing PyTorch."""

from collections.abc import Callable, Iterator
from typing import Any


class _UncopiedAttributes(dict[str, Any]):
    """Looks empty to `functools.wraps`. A wrapper that got these attributes would be skipped by the trace."""

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def keys(self) -> Any:
        return ()


def add_stand_in(function: Callable[..., Any]) -> None:
    name = function.__name__

    def stand_in(*arguments: Any, **options: Any) -> Any:
        from pytopk._torch.compiling import call  # Dynamo really imports, even in the middle of a trace

        return call(name, arguments, options)

    # PyTorch's marks for a wrapper that Dynamo should look through.
    marks = {"__script_if_tracing_wrapper": True, "__original_fn": stand_in}
    function.__dict__ = _UncopiedAttributes(marks)
