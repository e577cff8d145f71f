"""The named tuples that the public functions return."""

from typing import Any, NamedTuple


class TopK(NamedTuple):
    """The result of :func:`~pytopk.topk`: two arrays shaped like the input, with k along the axis."""

    values: Any
    """The selected items, with the input's dtype and bits."""
    indices: Any
    """Their positions along the axis."""


class Plan(NamedTuple):
    """How :func:`~pytopk.topk` would run a call, as :func:`~pytopk.explain` reports it."""

    device: str
    """``"cpu"`` or ``"cuda:N"``."""
    strategy: str
    """``"lanes"``, ``"warp"``, ``"block"``, ``"columns"``, ``"grid"`` or ``"sort"`` on a GPU; ``"lanes"``,
    ``"argmax"``, ``"rows"``, ``"parts"`` or ``"columns"`` on the CPU; on both, ``"ragged"`` with ``lengths``,
    and ``"empty"`` if there is nothing to do. The CPU also takes ``"ragged"`` along some outer axes."""
    launches: int
    """Operations enqueued on the GPU; 0 on the CPU."""
    scratch_bytes: int
    """Temporary memory, not counting the results or copies between devices. On the CPU, a bound."""
    threads: int
    """Threads in a GPU block, or CPU threads."""
    split: int
    """Blocks that share a row; for ``"lanes"`` and ``"warp"``, the lanes that do; on the CPU, the threads."""
