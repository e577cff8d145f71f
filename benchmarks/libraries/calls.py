"""Each public call, with arguments of a given size."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import pytopk
from pytopk import compat

CHUNKS = 5


class Size(NamedTuple):
    rows: int
    n: int
    k: int


class Call(NamedTuple):
    function: Callable
    arrays: list  # its first arguments; an entry is a NumPy array, or a tuple of them
    count: int  # its last: k or n
    way: str  # the method of the usual ways that does the same
    hints: tuple = ()  # what that method also needs
    takes_device: bool = False
    only_for: str | None = None  # a library


def accumulate(chunks, k):
    accumulator = pytopk.Accumulator(k)
    for chunk in chunks:
        accumulator.update(chunk)
    return accumulator.result()


def listed_calls(size):
    """No two items tie, so every way gives the same result."""
    rows, n, k = size
    rng = np.random.default_rng(0)
    x = rng.permutation(rows * n).astype(np.float32).reshape(rows, n)
    lengths = rng.integers(k, n + 1, rows)
    offsets = np.cumsum([0, *lengths])
    segments = [x.reshape(-1)[: offsets[-1]], offsets]
    chunks = tuple(map(np.ascontiguousarray, np.array_split(x, CHUNKS, -1)))
    return {
        "topk": Call(pytopk.topk, [x], k, "topk", takes_device=True),
        "kthvalue": Call(pytopk.kthvalue, [x], n // 3, "kthvalue", takes_device=True),
        "topk_mask": Call(pytopk.topk_mask, [x], k, "topk_mask", takes_device=True),
        "segmented_topk": Call(
            pytopk.segmented_topk, segments, k, "segmented_topk", (int(lengths.max()),), takes_device=True
        ),
        "topk_grad": Call(pytopk.topk_grad, list(pytopk.topk(x, k)), n, "topk_grad"),
        "Accumulator": Call(accumulate, [chunks], k, "accumulate"),
        "compat.numpy.top_k": Call(compat.numpy.top_k, [x], k, "topk"),
        "compat.torch.topk": Call(compat.torch.topk, [x], k, "topk", only_for="PyTorch"),
        "compat.torch.kthvalue": Call(compat.torch.kthvalue, [x], n // 3, "kthvalue", only_for="PyTorch"),
    }
