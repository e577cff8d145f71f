"""What host arrays take of the GPU's memory on their way through it."""

import gc
import itertools
import tracemalloc

import numpy as np
import pytest
from support import cuda
from support.data import make
from support.oracle import assert_same

import pytopk
from pytopk import _testing
from pytopk._cuda import memory, staging


def _pool_attribute(name):
    pool = cuda.call("cuDeviceGetDefaultMemPool", cuda.call("cuDeviceGet", 0))
    return pool, getattr(cuda.driver().CUmemPool_attribute, f"CU_MEMPOOL_ATTR_USED_MEM_{name}")


def pool_bytes(name):
    """The pool is this process's own, so other users of the GPU do not show."""
    cuda.synchronize()
    return int(cuda.call("cuMemPoolGetAttribute", *_pool_attribute(name)))


def pool_peak(function):
    """Its result, and the most that it took at one time."""
    before = pool_bytes("CURRENT")
    cuda.call("cuMemPoolSetAttribute", *_pool_attribute("HIGH"), cuda.driver().cuuint64_t(0))
    result = function()
    return result, pool_bytes("HIGH") - before


VIEWS = {
    "whole": lambda x: x,
    "fortran": lambda x: x.T,
    "lines": lambda x: x[:, 5:3000],
    "lines_backwards": lambda x: x[::-1, 3000:5:-1].T,
    "stepped": lambda x: x[:, ::2],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("axis", [0, 1, None])
def test_memory_is_a_tile_on_both_sides(view, axis):
    x, tile, stream = view(make((4000, 4000))), 2 << 20, cuda.Stream()
    pytopk.topk([1], 1, device="cuda")  # loads what a first call loads
    gc.collect()
    with _testing.forced(tile_bytes=tile):
        plan = pytopk.explain(x, 3, axis, device="cuda")
        tracemalloc.start()
        result, peak = pool_peak(lambda: pytopk.topk(x, 3, axis, device="cuda", stream=stream))
        _, host_peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert_same(result, pytopk.topk(x, 3, axis))
    assert tile / 2 < peak <= 1.2 * tile + plan.scratch_bytes
    assert host_peak < 2 * tile
    assert plan.launches >= x.nbytes / tile


def test_an_array_of_several_real_tiles():
    x = np.zeros((5, 2**26), np.float32)
    x[3, -1], x[1, 9] = 2, 1
    result, peak = pool_peak(lambda: pytopk.topk(x, 3, None, device="cuda"))
    assert result.indices.tolist() == [4 * 2**26 - 1, 2**26 + 9, 0]
    assert peak < 1.1 * staging.BUDGET.tile_bytes


def test_running_out_of_memory_midway_frees_the_tiles(monkeypatch):
    x, allocate, calls = make(10**6), memory.empty, itertools.count()

    def greedy(device, shape, *others):
        return allocate(device, (2**44,) if next(calls) == 9 else shape, *others)

    monkeypatch.setattr(memory, "empty", greedy)
    gc.collect()
    before = pool_bytes("CURRENT")
    with _testing.forced(tile_bytes=2**18):
        with pytest.raises(MemoryError):
            pytopk.topk(x, 5, device="cuda")
        assert_same(pytopk.topk(x, 5, device="cuda"), pytopk.topk(x, 5))
    gc.collect()
    assert pool_bytes("CURRENT") <= before
