"""Host arrays cut into tiny tiles, which run on the CPU or go to a GPU."""

import functools
import itertools

import numpy as np
import pytest
from support.calls import CALLS, each_of, parts
from support.data import DTYPES, all_orderings, make
from support.devices import Device, following, label
from support.family import Rows, check_segments, integers, offsets_of
from support.layouts import LAYOUTS, WRITABLE_LAYOUTS, poisoned, unbacked
from support.oracle import assert_same, stable_topk

import pytopk
from pytopk import _testing
from pytopk._adapters.numpy_arrays import NUMPY
from pytopk._core import engine
from pytopk._cuda import staging
from pytopk._tiles import cutting, files


class Tiled(Device):
    """Host arrays on one device, in tiles of each size."""

    def __init__(self, name, sizes=(100, 700, 3000)):
        self.name, self._sizes = name, sizes

    def call_results(self, function, arguments, routes, case):
        for size in self._sizes:
            with following({"tile_bytes": size}, case) as route:
                yield route, function(**arguments, device=self.name)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def tiled(request):
    return Tiled(request.param, (100, 700, 3000) if request.param == "cpu" else (700, 3000))


each_axis = pytest.mark.parametrize("axis", [0, 1, 2, None])
SHAPE = (9, 5, 23)


def per_row(axis, least, most):
    return integers(() if axis is None else SHAPE[:axis] + SHAPE[axis + 1 :], least, most)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(tiled, layout):
    x = LAYOUTS[layout](make(SHAPE, "int32") % 7)
    for axis in (0, 1, 2, None):
        rows = Rows(tiled, x, axis)
        rows.check_topk(3)
        rows.check_kth_and_mask(2)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_flat_ties_follow_c_order_in_any_memory_order(tiled, order):
    for shape, kind in itertools.product([(40, 3, 5), (2, 3, 90)], ["two_values", "normal"]):
        x = make(shape, "f2", kind).astype(">f2").transpose(order)
        for k in (1, 4, 50, x.size):
            Rows(tiled, x, None).check_topk(k)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_few_and_many_ties_with_the_kth_of_a_transposed_array(order):
    whole = Tiled("cpu", [2**30])
    for values in (2, 300, 1500, 10**6):
        x = integers((40, 7, 30), 1, values).transpose(order)[::-1]
        for k in (1, 20, 90):
            Rows(whole, x, None).check_topk(k, index_dtype="int32")


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_each_type_and_ordering(tiled, dtype):
    x = make((150, 2), dtype, "specials")
    for order in all_orderings(dtype):
        Rows(tiled, x, 0, lengths=np.array([3, 140]), **order).check_topk(6)
        Rows(tiled, x.T, None, **order).check_topk(6)


@each_axis
@pytest.mark.parametrize("layout", ["contiguous", "fortran", "all_reversed", "byte_swapped"])
def test_lengths_and_ids(tiled, axis, layout):
    x = LAYOUTS[layout](make(SHAPE, "float32", "two_values"))
    n = x.size if axis is None else SHAPE[axis]
    for lengths in (per_row(axis, -1, n + 1), per_row(axis, 0, 3).astype(">u2")):
        rows = Rows(tiled, x, axis, lengths=np.asarray(lengths))
        rows.check_topk_and_mask(0, 4, n + 2)
        rows.check_topk(4, ids=integers(SHAPE, 0, 60_000).astype(">u2"))
        rows.check_topk(2, ids=integers((5, 1), -9, 9).astype("i1"), sorted=False)


def test_lengths_at_the_ends_of_their_type(tiled):
    x = make((2, 400))
    for dtype in ("i1", "u1", "i8", "u8"):
        lengths = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
        Rows(tiled, x, lengths=lengths).check_topk(3)


@each_axis
def test_other_options(tiled, axis):
    rows = Rows(tiled, make(SHAPE), axis, largest=False)
    rows.check_topk(2, index_dtype="int32", sorted=False)
    rows.check_mask(0)
    if axis is not None:
        rows.check_kthvalue(2, keepdims=True, index_dtype="int32")
        rows.check_kth_and_mask(per_row(axis, 1, 5))


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
def test_out(tiled, layout):
    x = make((40, 50))
    for axis, size in itertools.product((0, 1, None), (150, 3000)):
        expected = stable_topk(x, 3, axis)
        out = [WRITABLE_LAYOUTS[layout](poisoned(part.shape, part.dtype)) for part in expected]
        with _testing.forced(tile_bytes=size):
            pytopk.topk(x, 3, axis, out=out, device=tiled.name)
        assert_same(out, expected, label({"axis": axis, "tile_bytes": size}))


@pytest.mark.parametrize("layout", ["contiguous", "stepped_backwards", "byte_swapped"])
def test_segments(tiled, layout):
    offsets = offsets_of([0, 3, 900, 1, 0, 0, 0, 0, 40, 7, 7, 300, 1, 0], start=5)
    x = LAYOUTS[layout](make(offsets[-1] + 4, "float32", "two_values"))
    for k in (2, 50):
        check_segments(tiled, x, offsets.astype(">u2"), k, index_dtype="int32")
        check_segments(tiled, x, offsets, k, ids=integers(x.shape, 0, 200).astype("u1"))


@each_of(CALLS)
def test_cpu_tensors(torch, tiled, call, monkeypatch):
    inputs = call.inputs(n=60)
    expected = call.function(*inputs)
    for name in ("topk", "kthvalue", "topk_mask", "segmented_topk"):
        monkeypatch.setattr(pytopk, name, functools.partial(getattr(pytopk, name), device=tiled.name))
    with _testing.forced(tile_bytes=200):
        result = call.function(*map(torch.from_numpy, inputs))
    for part, wanted in zip(parts(result), parts(expected), strict=True):
        np.testing.assert_array_equal(part.numpy(), wanted, strict=True)


def test_an_interrupt_between_tiles_leaves_the_library_usable(tiled, monkeypatch):
    x, calls, run = make(3000), itertools.count(), engine.run

    def interrupting(*arguments, **named):
        if next(calls) == 4:
            raise KeyboardInterrupt
        return run(*arguments, **named)

    monkeypatch.setattr(engine, "run", interrupting)
    with _testing.forced(tile_bytes=1000):
        with pytest.raises(KeyboardInterrupt):
            pytopk.topk(x, 5, device=tiled.name)
        assert_same(pytopk.topk(x, 5, device=tiled.name), stable_topk(x, 5))


@pytest.mark.parametrize("budget", [files.BUDGET, staging.BUDGET], ids=["file", "gpu"])
@pytest.mark.parametrize("shape", [(10**11,), (10**8, 1000), (1000, 10**8), (10**4, 300, 10**4)], ids=str)
def test_tiles_of_a_vast_array_are_bounded_and_lie_in_long_runs(budget, shape):
    packed = np.cumprod([1, *shape[:0:-1]])[::-1]
    for x in (unbacked(shape, "f4", packed), unbacked(shape, "f4", packed).T):
        for axis, k in itertools.product([None, *range(x.ndim)], [1, 10, 300]):
            tile = cutting.tile_shape(NUMPY.view(x, None), axis, k, budget, 4)
            first = NUMPY.view(x[tuple(map(slice, tile))], None)
            assert budget.tile_bytes / 2 <= first.nbytes <= (budget.tile_bytes if k <= 10 else 2**30)
            assert cutting.runs_of(first).size >= budget.run_bytes / 2


@pytest.mark.parametrize("layout", ["contiguous", "fortran", "all_reversed", "padded"])
def test_tiles_ascend_in_memory_and_cover_the_array(layout):
    x = LAYOUTS[layout](np.zeros(SHAPE, "i4"))
    view, end = NUMPY.view(x, None), 0
    shape = cutting.tile_shape(view, None, 1, cutting.Budget(300, 1, 1, 1), 4)
    for box in cutting.boxes(view, shape, [0, 1, 2], (slice(None),) * 3):
        low, high = np.lib.array_utils.byte_bounds(x[box])
        assert low >= end
        end = high
        x[box] += 1
    assert (x == 1).all()
