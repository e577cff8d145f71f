"""Hooks for tests and tuning sweeps. Not a public interface."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from pytopk._core.engine import INSTRUCTION_SETS, NotApplicable
from pytopk._core.results import Plan
from pytopk._request import Request, swap_overrides

__all__ = ["INSTRUCTION_SETS", "NotApplicable", "explain", "forced", "plan", "sampled_positions"]

# In the order of the enums in src/.
_STRATEGIES = (
    None,
    "lanes",
    "warp",
    "block",
    "columns",
    "grid",
    "radix",
    "sort",
    "bracket",
    "transfer",
    "ragged",
)
_FAULTS = (None, "too_few", "too_many")


def _enum_value(name: str, value: str | None, choices: tuple[str | None, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}, not {value!r}")
    return choices.index(value)


class _Overrides(NamedTuple):
    strategy: int
    fault: int
    instruction_set: int
    all_cpu_threads: bool = False
    threads: int = 0
    split: int = 0
    samples: int = 0
    counts: int = 0
    tile_bytes: int = 0


@contextmanager
def forced(
    strategy: str | None = None,
    fault: str | None = None,
    instruction_set: str = INSTRUCTION_SETS[-1],
    **others: Any,
) -> Iterator[None]:
    """Overrides the planners, on every thread. A call that cannot obey raises NotApplicable.

    `fault` acts on both devices. `instruction_set` and `all_cpu_threads`, which shares out even the least
    work, act on the CPU. The rest is for the GPU: see src/cuda/plan.h. `counts` is the address of three
    uint32 on the device that works, which adds its rescans, tightenings and radix selects to them.
    `tile_bytes` cuts any host array into tiles of about that size, for either device.
    """
    choices = (
        _enum_value("strategy", strategy, _STRATEGIES),
        _enum_value("fault", fault, _FAULTS),
        _enum_value("instruction_set", instruction_set, INSTRUCTION_SETS),
    )
    previous = swap_overrides(_Overrides(*choices, **others))
    try:
        yield
    finally:
        swap_overrides(previous)


def _request(function: str, x: Any, k: Any, axis: int | None, options: dict[str, Any]) -> Request:
    if function == "kthvalue":
        options = {"largest": False, **options}
    return Request(function, x, k, axis, **options)


def explain(function: str, x: Any, k: Any, axis: int | None = -1, **options: Any) -> Plan:
    """`pytopk.explain` for any function. Pass offsets as `lengths`; for topk_grad, n as k and `ids`."""
    return _request(function, x, k, axis, options).explain()


def plan(
    x: Any,
    k: Any,
    axis: int | None = -1,
    *,
    function: str = "topk",
    multiprocessors: int = 132,
    shared_bytes_per_block: int = 232448,
    architecture: int = 90,
    **options: Any,
) -> Plan:
    """What `explain` would give if the host array x lay on such a GPU, by default an H100. x is not read."""
    facts = multiprocessors, shared_bytes_per_block, architecture
    return _request(function, x, k, axis, options).explain(facts)


def sampled_positions(
    x: Any, k: int, axis: int | None = -1, *, function: str = "topk", **options: Any
) -> list[int]:
    """Where the GPU samples each row of x, if the row starts on a 16-byte boundary."""
    return _request(function, x, k, axis, {**options, "device": "cuda"}).sampled_positions()
