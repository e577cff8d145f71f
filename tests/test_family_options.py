"""by="abs" and `ids`."""

import numpy as np
import pytest
from support.data import DTYPES, INTEGERS, KINDS, each_size, make, orderings
from support.devices import RAGGED_ROUTES
from support.family import Rows, check_segments, integers, offsets_of, spread
from support.layouts import LAYOUTS
from support.oracle import selection


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("kind", ["normal", "specials", "random_bits"])
def test_magnitudes_in_every_ordering(device, dtype, kind):
    for shape, k in [((70, 13), 3), ((37, 203), 8), ((3, 3001), 1), ((2, 40_001), 300)]:
        x = make(shape, dtype, kind)
        for order in orderings(dtype):
            device.check(x, k, by="abs", **order)


@pytest.mark.parametrize("kind", KINDS)
def test_magnitudes_of_any_data(device, kind):
    device.check(make((2, 100_001), "float32", kind), 10_000, by="abs")
    device.check(make((5, 5000), "int16", kind), 2500, by="abs", largest=False, sorted=False)


@each_size
def test_magnitudes_in_other_layouts(device, dtype):
    device.check(make((3000, 70), dtype), 10, axis=0, by="abs")
    device.check(LAYOUTS["byte_swapped_packed"](make((3, 9001), dtype)), 40, by="abs")


def test_magnitudes_of_millions(device):
    device.check(make(2**21 + 1), 2000, by="abs")


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64"])
def test_the_most_negative_integer_has_the_greatest_magnitude(device, dtype):
    info = np.iinfo(dtype)
    x = np.array([3, info.max, -3, info.min, 0, -info.max], dtype)
    device.check(x, 6, by="abs", expected=selection(x, np.array([3, 1, 5, 0, 2, 4])))
    device.check(x, 6, by="abs", largest=False, expected=selection(x, np.array([4, 0, 2, 1, 5, 3])))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_ids_of_every_type(device, dtype):
    x, lengths = make((6, 500), kind="two_values"), spread(6, 500)
    ids = make(x.shape, dtype, "random_bits")
    Rows(device, x).check_topk(20, ids=ids)
    Rows(device, x, lengths=lengths).check_topk(600, ids=ids)
    check_segments(device, x.ravel(), offsets_of(lengths), 20, ids=ids.ravel())


@pytest.mark.parametrize("shape", [(5, 40, 7), (40, 7), (40, 1), (7,), (5, 1, 1)], ids=str)
@pytest.mark.parametrize("axis", [0, 1, 2, None])
def test_ids_broadcast(device, shape, axis):
    Rows(device, make((5, 40, 7)), axis, routes=RAGGED_ROUTES).check_topk(4, ids=integers(shape, -99, 10**12))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_ids_in_any_layout(device, layout):
    x = make((19, 5, 301))
    ids = LAYOUTS[layout](make(x.shape, "int32", "random_bits"))
    for axis in (0, 2, None):
        Rows(device, x, axis, routes=RAGGED_ROUTES).check_topk(11, ids=ids)


def test_many_ids_in_any_order(device):
    ids = np.random.default_rng(0).permutation(100_000)
    Rows(device, make((2, ids.size)), by="abs").check_topk(30_000, ids=ids, sorted=False)
