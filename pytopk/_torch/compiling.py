"""What Dynamo, the front end of torch.compile, traces in place of a compiled function."""

from typing import Any

import torch

from pytopk import _selection


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _in_graph(name: str, /, *arguments: Any, **options: Any) -> Any:
    """The later stages run this on fake tensors, for which the function calls its operator."""
    return getattr(_selection, name)(*arguments, **options)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _outside_graph(name: str, /, *arguments: Any, **options: Any) -> Any:
    return getattr(_selection, name)(*arguments, **options)


def _as_operand(value: Any) -> Any:
    """A list's integers may be symbolic."""
    return torch.tensor(value) if isinstance(value, (list, tuple)) else value


def call(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    x = arguments[0] if arguments else options.get("x", options.get("grad_values"))
    if not isinstance(x, torch.Tensor) or options.get("out") is not None or options.get("stream") is not None:
        return _outside_graph(name, *arguments, **options)
    return _in_graph(
        name, *map(_as_operand, arguments), **{key: _as_operand(value) for key, value in options.items()}
    )
