"""kthvalue and topk_mask."""

import numpy as np
import pytest
from support.data import DTYPES, INTEGERS, KINDS, ONE_OF_EACH_SIZE, all_orderings, each_size, make
from support.devices import CPU, GPU, KTH_ROUTES, RAGGED_ROUTES
from support.family import Rows, integers
from support.layouts import LAYOUTS

import pytopk


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_ordering(device, dtype):
    for seed, order in enumerate(all_orderings(dtype)):
        Rows(device, make((37, 203), dtype, "specials", seed), **order).check_kth_and_mask(5, 150)
        Rows(device, make((2, 20_001), dtype, "random_bits", seed), **order).check_kth_and_mask(9000)


@each_size
@pytest.mark.parametrize("kind", KINDS)
def test_any_data(device, dtype, kind):
    Rows(device, make((5, 3001), dtype, kind), largest=False).check_kth_and_mask(7, 1500)
    Rows(device, make((2, 70_001), dtype, kind)).check_kth_and_mask(50, 3000, 35_000, 69_990)


@each_size
def test_tiny_rows(device, dtype):
    for n in (1, 2, 3, 7, 8, 16, 17, 31, 33, 64, 65):
        for rows in (1, 67):
            Rows(device, make((rows, n), dtype, seed=n)).check_kth_and_mask(*{1, (n + 1) // 2, n})


@each_size
@pytest.mark.parametrize("n", [255, 256, 257, 1024, 4097, 8191, 8192, 8193, 32_769, 300_001])
def test_k_from_first_to_last(device, dtype, n):
    rows = Rows(device, make((3 if n < 10**5 else 1, n), dtype, seed=n), largest=n % 2 == 0)
    rows.check_kth_and_mask(2, n // 3)
    for k in (1, 33, n // 30, n - 2, n):
        rows.check_kthvalue(k)


@pytest.mark.parametrize(
    ("dtype", "kind"),
    [("float32", "normal"), ("float64", "ascending"), ("int8", "two_values"), ("int16", "smooth")],
)
def test_rows_of_millions(device, dtype, kind):
    n = 3_000_017 if dtype != "float32" else 2**21 + 1
    rows = Rows(device, make(n, dtype, kind), largest=False)
    rows.check_kth_and_mask(n // 2)
    for k in (2, 5000, n - 20_000):
        rows.check_kthvalue(k)


@pytest.mark.parametrize(("rows", "n"), [(70_000, 9), (1025, 300), (133, 5000)])
def test_many_rows(device, rows, n):
    Rows(device, make((rows, n))).check_kth_and_mask(3, n // 2, integers(rows, 1, n))


@each_size
@pytest.mark.parametrize("kind", ["normal", "two_values", "specials"])
def test_a_k_for_each_row(device, dtype, kind):
    for shape in [(70, 5), (41, 250), (9, 6000), (5, 60_001)]:
        rows = Rows(device, make(shape, dtype, kind), by="abs" if kind == "specials" else None)
        rows.check_kthvalue(integers(shape[0], 1, shape[1]))
        rows.check_mask(integers(shape[0], 0, shape[1]))
        rows.check_kth_and_mask(integers(shape[0], 1, 5))


def test_ks_of_any_type_and_layout(device):
    rows = Rows(device, make((4, 120, 19)), axis=1, routes=RAGGED_ROUTES)
    ks = integers((4, 19), 1, 120)
    for dtype in INTEGERS:
        rows.check_kth_and_mask(ks.astype(dtype))
    for layout in LAYOUTS.values():
        rows.check_kth_and_mask(layout(ks.astype("int32")))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_input_layouts(device, layout):
    for dtype in ONE_OF_EACH_SIZE:
        x = LAYOUTS[layout](make((19, 5, 301), dtype, "random_bits"))
        for axis, k in [(0, 7), (-2, 5), (2, 160), (None, 10_000)]:
            Rows(device, x, axis).check_kth_and_mask(k)
    Rows(device, LAYOUTS[layout](make((2, 50_257)))).check_kth_and_mask(20_000)


@each_size
@pytest.mark.parametrize("shape", [(20_001, 3), (3000, 70), (100, 1100)], ids=str)
def test_outer_axis(device, dtype, shape):
    n, rows = shape
    x = np.ascontiguousarray(make((rows, n), dtype, "narrow").T)
    Rows(device, x, axis=0).check_kth_and_mask(1, 10, n // 2, integers(rows, 1, n))


def test_output_options(device):
    for axis in (0, 1, -1):
        rows = Rows(device, make((6, 700, 3)), axis)
        rows.check_kthvalue(2, keepdims=True)
        rows.check_kthvalue(3, index_dtype="int32")


@pytest.mark.parametrize(("shape", "k"), [((10, 5), 0), ((2, 30_000), 0), ((0, 5), 2), ((3, 0), 0)])
def test_masks_of_nothing(device, shape, k):
    Rows(device, np.zeros(shape, np.float32)).check_mask(k)


def test_kthvalue_of_no_rows(device):
    Rows(device, np.zeros((0, 5), np.float32)).check_kthvalue(2)


def test_strided_kthvalue(device):
    x = np.array([9, 0, 7, 0, 8, 0], np.float32)[::2]
    expected = pytopk.TopK(np.array(8, np.float32), np.array(2))
    device.check_call(pytopk.kthvalue, expected, KTH_ROUTES, x=x, k=2)


def test_a_mask_takes_the_first_of_the_ties(device):
    x = np.array([1, -0.0, np.nan, 0.0, 0.0, -np.nan, -1], np.float32)
    for k, marked in [(1, [2]), (5, [0, 1, 2, 3, 5])]:
        device.check_call(pytopk.topk_mask, np.isin(range(7), marked), KTH_ROUTES, x=x, k=k)


BAD_KS = [np.array([3, -1]), np.array([9001, 3]), np.array([3, 2**63], "u8"), np.array([-(2**63), 2**40])]


@pytest.mark.parametrize("ks", BAD_KS, ids=str)
@pytest.mark.parametrize("check", [Rows.check_kthvalue, Rows.check_mask])
def test_the_cpu_refuses_ks_out_of_range(check, ks):
    with pytest.raises(ValueError, match="k"):
        check(Rows(CPU, make((2, 9000))), ks)


@pytest.mark.gpu
@pytest.mark.parametrize("n", [100, 9000, 100_000])
def test_the_gpu_clamps_ks_out_of_range(n):
    Rows(GPU, make((2, n))).check_kth_and_mask(*BAD_KS, np.array([0, n + 1]))
