"""Lets torch.compile trace compiled functions, at no cost to eager calls and without importing PyTorch."""

import functools
import sys
from collections.abc import Callable
from typing import Any


class Traceable(functools.partial[Any]):
    """A call goes straight to the compiled function. Dynamo cannot enter that, and traces `func` instead."""

    __slots__ = ("func",)  # hides the field that calls use
    __name__: str

    def __init__(self, function: Callable[..., Any]) -> None:
        name = function.__name__

        @functools.wraps(function)
        def stand_in(*arguments: Any, **options: Any) -> Any:
            if "torch._dynamo" not in sys.modules:  # others unpack partials too
                return function(*arguments, **options)
            from pytopk._torch.compiling import call  # Dynamo really imports, even in the middle of a trace

            return call(name, arguments, options)

        self.func = stand_in  # type: ignore[misc]
        functools.update_wrapper(self, function)

    def __reduce__(self) -> str:
        return self.__name__
