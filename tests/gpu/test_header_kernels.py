"""Kernels that are built on the installed CUDA header, against NumPy's stable sort."""

import functools

import numpy as np
import pytest
from support.data import FLOATS, KINDS, bits, make, orderings
from support.family import integers
from support.nvcc import ROUTER, Module, header_kernels, needs_nvcc
from support.oracle import stable_topk

pytestmark = needs_nvcc

# A key's C++ type, the threads of a block, and the items of a thread.
SHAPES = {
    "float32": ("float", 256, 8),
    "float16": ("__half", 32, 1),
    "bfloat16": ("__nv_bfloat16", 128, 16),
    "float64": ("double", 64, 5),
    "int8": ("signed char", 1024, 3),
    "uint64": ("unsigned long long", 32, 12),
}
SHARED_BYTES = 48 * 1024


@functools.cache
def module_for(name):
    return Module(header_kernels({name: SHAPES[name]}))


def rows_of(name, n, kinds):
    """Rows of each kind, each with its count and k: at both ends of their ranges, beyond, and between."""
    counts = [n, n, n, n + 5, 1, 0, -1, *integers(4, 1, n)]
    ks = [1, n, n // 2, n + 9, 1, 1, 1, *integers(4, 0, n // 3, seed=1)]
    x = np.concatenate([make((len(ks), n), name, kind) for kind in kinds])
    return x, np.tile(np.int32(counts), len(kinds)), np.tile(np.int32(ks), len(kinds))


def check_topk(name, kinds, **order):
    _, threads, items = SHAPES[name]
    n = threads * items
    x, counts, ks = rows_of(name, n, kinds)
    keys, positions, alone = x.copy(), np.zeros(x.shape, np.int64), np.zeros_like(x)
    arguments = counts, ks, n, order["largest"], order["nan"] == "last", keys, positions, alone
    module_for(name).launch(f"topk_{name}", len(x), threads, *arguments, shared_bytes=SHARED_BYTES)

    expected = np.tile(np.arange(n), (len(x), 1))
    for row, count in enumerate(counts.clip(0, n)):
        k = min(ks[row], count)
        expected[row, :k] = stable_topk(x[row, :count], k, **order).indices
    np.testing.assert_array_equal(positions, expected)
    for result in (keys, alone):
        np.testing.assert_array_equal(bits(result), np.take_along_axis(bits(x), expected, 1))


def check_kth(name, n, kinds, **order):
    x, counts, ks = rows_of(name, n, kinds)
    counts = counts.clip(max=n)
    kths, tallies = np.ones(len(x), name), np.full((len(x), 3), -1, np.int32)
    arguments = counts, ks, n, order["largest"], order["nan"] == "last", x, kths, tallies
    module_for(name).launch(f"kth_{name}", len(x), SHAPES[name][1], *arguments)

    for row, count in enumerate(counts):
        if count <= 0:
            assert (kths[row], *tallies[row]) == (0, 0, 0, 0)
            continue
        ranked = stable_topk(x[row, :count], count, **order).values
        kth = ranked[np.clip(ks[row], 1, count) - 1]
        with np.errstate(invalid="ignore"):
            is_nan = x.dtype in FLOATS and np.isnan(kth)
            ties = np.isnan(ranked) if is_nan else ranked == kth
            assert np.isnan(kths[row]) if is_nan else bits(kths)[row] == (0 if kth == 0 else bits(kth))
        assert tuple(tallies[row]) == (ties.argmax(), ties.sum(), ties.sum() > 1)


@pytest.mark.parametrize("name", SHAPES)
def test_topk_and_kth(name):
    for order in orderings(np.dtype(name)):
        check_topk(name, KINDS, **order)
        for n in (33, 9001):
            check_kth(name, n, KINDS, **order)


@pytest.mark.sanitizer
@pytest.mark.parametrize("name", ["float32", "float64"])
def test_few_rows(name):
    check_topk(name, ["normal", "two_values"], largest=True, nan="largest")
    check_kth(name, 3001, ["normal", "two_values"], largest=False, nan="last")


@pytest.mark.sanitizer
def test_the_router():
    router = Module(ROUTER.read_text())
    for experts, k in [(8, 2), (160, 6), (256, 256)]:
        logits = make((9, experts), "bfloat16").astype(np.float32) * 3  # coarse, so that some tie
        chosen, weights = np.zeros((9, k), np.int32), np.zeros((9, k), np.float32)
        router.launch("route", 9, 64, logits, experts, k, chosen, weights)
        np.testing.assert_array_equal(chosen, stable_topk(logits, k).indices)
        odds = np.exp(logits.astype(np.float64))
        np.testing.assert_allclose(weights, np.take_along_axis(odds, chosen, 1) / odds.sum(1)[:, None], 1e-5)
