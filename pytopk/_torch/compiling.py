"""What Dynamo, the front end of torch.compile, traces in place of a compiled function."""

from typing import Any

import torch
from torch.autograd import forward_ad

from pytopk import _selection


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _in_graph(name: str, dual_level: int, /, *arguments: Any, **options: Any) -> Any:
    """The later stages run this on fake tensors, for which the function calls its operator."""
    # A graph enters a level of forward AD without telling Python, where the calls look for it.
    outer_level, forward_ad._current_level = forward_ad._current_level, dual_level
    try:
        return getattr(_selection, name)(*arguments, **options)
    finally:
        forward_ad._current_level = outer_level


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _outside_graph(name: str, /, *arguments: Any, **options: Any) -> Any:
    return getattr(_selection, name)(*arguments, **options)


def _as_operand(value: Any, is_array: bool = False) -> Any:
    """Integers may be symbolic, which an array of them can only be as a tensor."""
    if isinstance(value, (list, tuple)) or (is_array and isinstance(value, (int, torch.SymInt))):
        tensor = torch.tensor(value)
        return tensor if tensor.numel() else tensor.long()
    return value


def call(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    x = arguments[0] if arguments else options.get("x", options.get("grad_values"))
    if not isinstance(x, torch.Tensor) or options.get("out") is not None or options.get("stream") is not None:
        return _outside_graph(name, *arguments, **options)
    return _in_graph(
        name,
        forward_ad._current_level,
        *map(_as_operand, arguments),
        **{key: _as_operand(value, key in ("lengths", "ids")) for key, value in options.items()},
    )
