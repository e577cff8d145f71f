"""`lengths` and segmented_topk."""

import numpy as np
import pytest
from support.data import DTYPES, INTEGERS, KINDS, ONE_OF_EACH_SIZE, all_orderings, each_size, make
from support.devices import CPU, GPU, RAGGED_ROUTES
from support.family import Rows, check_segments, integers, offsets_of, spread
from support.layouts import LAYOUTS, WRITABLE_LAYOUTS, poisoned
from support.oracle import Ranking, assert_same

import pytopk


def check_both(device, lengths, ks, dtype="float32", kind="normal", **order):
    """Rows with these lengths, and segments with them."""
    rows = Rows(device, make((len(lengths), max(lengths)), dtype, kind), lengths=np.array(lengths), **order)
    rows.check_topk_and_mask(*ks)
    for k in ks:
        check_segments(device, make(sum(lengths), dtype, kind), offsets_of(lengths), k, **order)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_ordering(device, dtype):
    for order in all_orderings(dtype):
        check_both(device, spread(40, 100), [6], dtype, "specials", **order)
        check_both(device, [0, 9001, 20, 700], [40], dtype, "random_bits", **order)


@each_size
@pytest.mark.parametrize("kind", KINDS)
def test_any_data(device, dtype, kind):
    check_both(device, [40_001, 3, 200, 5000], [8, 300], dtype, kind)


@each_size
@pytest.mark.parametrize("k", [1, 2, 5, 16, 17, 33, 100, 300])
def test_every_short_length(device, dtype, k):
    check_both(device, np.random.default_rng(k).permutation(261), [k], dtype)


@each_size
@pytest.mark.parametrize("size", [1024, 4096, 8192, 32768])
def test_lengths_around(device, dtype, size):
    check_both(device, [size - 1, size, size + 1], [1, 50, size], dtype)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("k", [1, 20, 2048, 8193, 40_000])
def test_long_and_short_together(device, dtype, k):
    check_both(device, [k - 1, 150_001, 0, k + 1], [k], dtype)


@pytest.mark.parametrize(
    ("dtype", "kind", "k"),
    [
        ("float32", "normal", 10),
        ("int16", "normal", 10_000),
        ("int64", "ascending", 10_000),
        ("int8", "equal", 10),
    ],
)
def test_a_segment_of_millions_among_small_ones(device, dtype, kind, k):
    lengths = [*spread(30, 300), 2**21 + 3, *spread(10, 20_000)]
    check_segments(device, make(sum(lengths), dtype, kind), offsets_of(lengths), k)


def test_rows_of_millions(device):
    rows = Rows(device, make((2, 2**21 + 5), "int16"), lengths=np.array([2**21 + 1, 77]))
    rows.check_topk_and_mask(1, 3000, 10**6)


@pytest.mark.parametrize(
    ("count", "most", "k"), [(200_000, 4, 2), (20_000, 40, 8), (2000, 2000, 5), (200, 20_000, 64)]
)
def test_many_segments(device, count, most, k):
    offsets = offsets_of(spread(count, most))
    check_segments(device, make(offsets[-1]), offsets, k)


def test_many_rows(device):
    for rows, n, k in [(70_000, 9, 3), (1025, 700, 20)]:
        Rows(device, make((rows, n)), lengths=integers(rows, 0, n)).check_topk_and_mask(k)


@pytest.mark.parametrize(("sorted", "index_dtype"), [(True, "int32"), (False, "int32"), (False, "int64")])
@pytest.mark.parametrize("k", [7, 1000, 9000])
def test_output_options(device, sorted, index_dtype, k):
    lengths, options = spread(12, 30_000), {"sorted": sorted, "index_dtype": index_dtype}
    Rows(device, make((12, 30_000), "int16"), lengths=lengths).check_topk(k, **options)
    check_segments(device, make(lengths.sum()), offsets_of(lengths), k, **options)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_input_layouts(device, layout):
    for dtype in ONE_OF_EACH_SIZE:
        x = LAYOUTS[layout](make((19, 5, 301), dtype, "random_bits"))
        for axis, k in [(0, 7), (1, 6), (2, 16)]:
            lengths = integers(np.delete(x.shape, axis), 0, x.shape[axis])
            Rows(device, x, axis, lengths=lengths).check_topk_and_mask(k)
        offsets = offsets_of(spread(30, 10_000), start=3)
        check_segments(device, LAYOUTS[layout](make(offsets[-1] + 5, dtype)), offsets, 9, largest=False)


def test_long_rows_along_an_outer_axis(device):
    for n, rows in [(3000, 70), (20_001, 3)]:
        Rows(device, make((n, rows)), 0, lengths=integers(rows, 0, n)).check_topk_and_mask(10, 1200)


def test_lengths_and_offsets_of_any_type_and_layout(device):
    x, lengths, offsets = make((4, 120, 19)), integers((4, 19), 0, 120), offsets_of(spread(9, 30))
    changes = [*(lambda a, dtype=dtype: a.astype(dtype) for dtype in INTEGERS), *LAYOUTS.values()]
    for change in changes:
        Rows(device, x, 1, lengths=change(lengths)).check_topk_and_mask(5)
        check_segments(device, make(127), change(offsets), 5)


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
def test_padding_follows_the_strides_of_out(device, layout):
    x, lengths = make((4, 300, 3)), spread(12, 300).reshape(4, 3)
    expected = Ranking(x, 1, lengths).topk(40)
    out = [WRITABLE_LAYOUTS[layout](poisoned(part.shape, part.dtype)) for part in expected]
    with device.holding(x, lengths, *out) as (source, its_lengths, *parts):
        pytopk.topk(source, 40, 1, lengths=its_lengths, out=tuple(parts))
    assert_same(out, expected)


def test_a_single_row_or_segment(device):
    for n in (10, 50_000):
        Rows(device, make(n), lengths=np.array(n - 3)).check_topk_and_mask(8)
        check_segments(device, make(n), np.array([2, n - 1]), 8)


def test_empty_work(device):
    nothing = np.zeros((3, 0), np.float32)
    Rows(device, nothing, lengths=np.array([0, 5, -1])).check_topk_and_mask(0, 4)
    Rows(device, nothing.T, lengths=np.zeros(0, int)).check_topk_and_mask(4)
    Rows(device, make((3, 20_000)), lengths=np.zeros(3, int)).check_topk_and_mask(0, 4)
    check_segments(device, nothing[0], np.zeros(4, int), 2)
    check_segments(device, make(9), np.array([4]), 2)
    check_segments(device, make(9), np.array([0, 4, 9]), 0)


def test_a_negative_length_is_not_read_as_unsigned(device):
    x, lengths = np.tile(np.arange(16384, dtype=np.float32), (4, 1)), np.array([-1, 0, 2, 16384])
    indices = np.array([[-1, -1, -1], [-1, -1, -1], [1, 0, -1], [16383, 16382, 16381]])
    expected = pytopk.TopK(np.where(indices < 0, -np.inf, indices).astype(x.dtype), indices)
    device.check_call(pytopk.topk, expected, RAGGED_ROUTES, x=x, k=3, lengths=lengths)


def test_real_items_that_equal_the_padding_keep_their_indices(device):
    x = np.array([-np.inf, np.nan, -np.inf, 5], np.float32)
    expected = pytopk.TopK(x[[[0, 2, 1, 0]]], np.array([[0, 2, 1, -1]]))
    arguments = {"x": x, "offsets": np.array([0, 3]), "k": 4, "nan": "last"}
    device.check_call(pytopk.segmented_topk, expected, RAGGED_ROUTES, **arguments)


@pytest.mark.parametrize("n", [50, 3000, 100_000])
def test_lengths_out_of_range_are_clamped(device, n):
    for lengths in [
        np.array([-(2**63), 2**63 - 1, 2**32 + 1]),
        np.array([2**64 - 1, 2**63, n + 1], "u8"),
        np.array([-128, -1, 127], "i1"),
    ]:
        Rows(device, make((3, n)), lengths=lengths).check_topk_and_mask(7)


BAD_OFFSETS = [
    np.array([0, 30_000, 10, 20_000]),
    np.array([-5, 10, 20]),
    np.array([0, 10, 40_001]),
    np.array([2**63 - 1, -(2**63), 2**63 - 1]),
    np.array([7, 2**64 - 1, 9], "u8"),
    np.tile([0, 40_000], 20),  # far more items in all than x has
]


@pytest.mark.parametrize("offsets", BAD_OFFSETS)
def test_the_cpu_refuses_bad_offsets(offsets):
    with pytest.raises(ValueError, match="offsets"):
        check_segments(CPU, make(40_000), offsets, 5)


@pytest.mark.gpu
@pytest.mark.parametrize("offsets", BAD_OFFSETS)
def test_the_gpu_clamps_bad_offsets(offsets):
    for k in (5, 9000):
        check_segments(GPU, make(40_000), offsets, k)
