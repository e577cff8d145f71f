"""The CPU's strategies, at the sizes where each changes its ways."""

from itertools import cycle

import numpy as np
import pytest
from support.data import DTYPES, KINDS, ONE_OF_EACH_SIZE, all_orderings, each_size, make, orderings
from support.devices import CPU, using_threads
from support.family import Rows, integers
from support.layouts import LAYOUTS, unbacked

import pytopk


@pytest.mark.parametrize(
    ("shape", "axis", "strategy", "threads"),
    [
        ((1000, 16), -1, "lanes", 1),
        ((4, 1000), -1, "rows", 1),
        ((10_000, 1000), -1, "rows", 4),
        ((1, 10**8), -1, "parts", 4),
        ((10_000, 1000), 0, "columns", 4),
        ((60_000, 30), 0, "ragged", 2),
        ((600_000, 30), 0, "columns", 2),
    ],
)
def test_each_regime_gets_its_strategy(shape, axis, strategy, threads):
    with using_threads(4):
        plan = pytopk.explain(unbacked(shape, "float32", (shape[1], 1)), 10, axis)
    assert (plan.strategy, plan.threads) == (strategy, threads)


def test_columns_are_packed_for_a_large_k():
    x = unbacked((4000, 1000), "float32", (1000, 1))
    assert [pytopk.explain(x, k, axis=0).strategy for k in (400, 600)] == ["columns", "ragged"]


@each_size
@pytest.mark.parametrize("k", [1, 27, 28, 29, 56, 57, 112, 113, 127, 128, 700])
def test_ranking_by_counting_and_by_digits(dtype, k):
    for n in (k, k + 17, 2 * k + 1, 4 * k + 64, 32768 // dtype.itemsize, 32768 // dtype.itemsize + 1):
        CPU.check(make((2, n), dtype, seed=n), k, sorted=n % 3 > 0)


@each_size
@pytest.mark.parametrize("n", [45, 100, 127])
def test_a_descending_row_with_one_rise_anywhere(dtype, n):
    x, rows = np.tile(np.arange(n, 0, -1), (n - 1, 1)), np.arange(n - 1)
    x[rows, rows] -= 1
    x[rows, rows + 1] += 1
    for k in (n // 2, n):
        CPU.check(x.astype(dtype), k)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_tiny_rows_in_lanes(dtype):
    for n, k in [(1, 1), (5, 5), (17, 3), (128, 2)]:
        for kind, order in zip(("specials", "two_values", "normal"), orderings(dtype) * 2, strict=False):
            x = make((3, 67, n), dtype, kind)
            swapped = x.astype(x.dtype.newbyteorder()) if dtype.kind in "iuf" else x
            for view in (x, swapped[:, :50], np.ascontiguousarray(x.mT).mT):
                CPU.check(view, k, index_dtype="int32" if n == 5 else "int64", **order)


@each_size
def test_lanes_of_every_length(dtype):
    for n, order in zip([*range(1, 36), 127, 128], cycle(all_orderings(dtype))):
        x = make((67, n), dtype, ("two_values", "specials", "normal")[n % 3])
        for k in {1, min(2, n), min(3, n), min(n, 12)}:
            CPU.check(x, k, **order)
        Rows(CPU, x, lengths=integers(67, 0, n), **order).check_topk(min(4, n))


@pytest.mark.parametrize("dtype", [*ONE_OF_EACH_SIZE, np.dtype("float64")], ids=str)
def test_the_kth_in_planes_of_every_length(dtype):
    lengths = [*range(1, 70), 127, 128, 129, 254, 255, 256, 257]
    for n, order in zip(lengths, cycle(all_orderings(dtype))):
        x = make((131, n), dtype, KINDS[n % len(KINDS)])
        rows = Rows(CPU, x, **order)
        rows.check_kthvalue(n - n // 3 if n % 2 else integers(131, 1, n))


@each_size
@pytest.mark.parametrize("kind", ["normal", "equal", "two_values", "specials"])
def test_counts_in_planes_do_not_wrap(dtype, kind):
    """A byte cannot count all of 256 items."""
    x = make((64, 256), dtype, kind)
    x[::2, -1] = make(32, dtype, "specials")
    for largest in (True, False):
        Rows(CPU, x, largest=largest).check_kthvalue(np.tile([1, 1, 2, 2, 255, 255, 256, 256], 8))


@each_size
@pytest.mark.parametrize("layout", LAYOUTS)
def test_short_rows_in_any_layout(dtype, layout):
    x = LAYOUTS[layout](make((3, 75, 41), dtype, "random_bits"))
    for axis in (1, 2):
        Rows(CPU, x, axis).check_kth_and_mask(20)


@each_size
@pytest.mark.parametrize("n", [3, 31, 32, 33, 63, 64, 65, 100, 256, 300])
def test_masks_of_short_rows_that_tie(dtype, n):
    for kind, order in zip(
        ("two_values", "specials", "mostly_nan"), orderings(dtype)[::-1] * 2, strict=False
    ):
        x = make((150, n), dtype, kind)
        for view in (x, np.ascontiguousarray(x.T).T):
            Rows(CPU, view, **order).check_mask(integers(150, 0, n))
            Rows(CPU, view, lengths=integers(150, 0, n), **order).check_mask(n // 2)


@each_size
@pytest.mark.parametrize("kind", KINDS)
def test_argmax_and_surveys_by_blocks(dtype, kind):
    for n, k in [(64, 1), (257, 1), (1024, 1), (3001, 1), (3001, 2), (20_033, 19)]:
        for order in orderings(dtype):
            CPU.check(make((3, n), dtype, kind, seed=n), k, **order)


@each_size
@pytest.mark.parametrize("row_bytes", [2000, 2008, 8192, 8200, 49_152, 66_056, 2**18 + 8, 600_000])
def test_the_first_of_tied_winners_in_any_stream(dtype, row_bytes):
    """Streams read some later items before earlier ones."""
    n = row_bytes // dtype.itemsize
    x, rng = np.zeros((12, n), dtype), np.random.default_rng(n)
    x[np.arange(10)[:, None], rng.integers(0, n, (10, 4))] = 1
    x[10, -1] = 1
    for view in (x, x[:, ::-1]):
        for k in (1, 3):
            CPU.check(view, k)


@each_size
@pytest.mark.parametrize("kind", ["normal", "two_values", "ascending", "specials"])
def test_rows_that_are_sifted_in_streams(dtype, kind):
    """Even a third of this row is. Narrow items are streamed only from a larger input."""
    row = make(2**23 // dtype.itemsize + 77, dtype, kind)
    x = np.broadcast_to(row, (4 if dtype.itemsize < 4 else 1, len(row)))
    for k, order in zip((5, 1500), orderings(dtype), strict=False):
        expected = pytopk.TopK(*(np.tile(part, (len(x), 1)) for part in CPU.oracle(row, k, -1, **order)))
        CPU.check_call(pytopk.topk, expected, None, x=x, k=k, **order)


@pytest.mark.parametrize("dtype", ["float32", "uint32", "float64", "int64"])
@pytest.mark.parametrize("n", [46, 65, 127, 128, 255, 256, 1039, 1499, 1500, 2**18, 2**18 + 1])
def test_the_kth_by_digits(dtype, n):
    kinds = KINDS if n < 2000 else ["normal", "narrow"]
    for number, (kind, order) in enumerate(zip(kinds, cycle(all_orderings(np.dtype(dtype))))):
        rows = Rows(CPU, make((2, n), dtype, kind, seed=n), **order)
        rows.check_kthvalue(np.array([n // 2, n - number]))


@each_size
@pytest.mark.parametrize("kind", KINDS)
def test_the_kth_of_a_few_short_rows(dtype, kind):
    """By lanes, by all pairs, by pivots, and at the floor."""
    for n, order in zip((5, 17, 41, 57, 113, 200, 201, 400, 401), cycle(all_orderings(dtype))):
        rows = Rows(CPU, make((2 + n % 11, n), dtype, kind, seed=n), **order)
        for k in (2, 5, n // 2, n):
            rows.check_kthvalue(k)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("n", [150, 3000])
def test_the_kth_beside_a_common_key(dtype, n):
    info = np.iinfo(dtype)
    x = make((3, n), dtype, "random_bits")
    x = np.where(x % 16 == 0, x, np.array([[info.min], [0], [info.max]], dtype))
    for k in (n // 50 + 9, n // 14, n // 2, n - n // 14, n - n // 50):
        Rows(CPU, x).check_kthvalue(k)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_the_kth_of_keys_that_mislead_their_digits(dtype):
    """Outliers that a sample misses, around clusters within clusters."""
    rng = np.random.default_rng(0)
    info = np.iinfo(dtype)
    for n in (700, 5000):
        x = rng.integers(-500, 500, (6, n), dtype)
        x[1:] = np.sign(x[1:]) << 20
        x[2:] += rng.random((4, n)) < 0.002
        x[3:, 7:27] = rng.integers(info.min, info.max, 20, dtype) >> np.arange(
            0, info.bits, info.bits / 20
        ).astype(dtype)
        x[4:, 100:102] = info.min, info.max
        x[5] += rng.integers(0, 2**16, n, dtype)
        for k in (n // 4, n // 2, n - 3, n):
            Rows(CPU, x).check_kthvalue(k)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_keys_that_share_their_leading_digits(dtype):
    """Clusters within clusters, so that runs of every length are left for the sort to finish."""
    rng = np.random.default_rng(0)
    shifts = range(0, 8 * np.dtype(dtype).itemsize - 8, 11)
    x = sum(rng.integers(0, 4, 30_000, dtype) << shift for shift in shifts)
    CPU.check(x, 20_000)


@each_size
@pytest.mark.parametrize("kind", KINDS)
def test_columns_of_any_data(dtype, kind):
    x = np.ascontiguousarray(make((70, 1500), dtype, kind).T)
    for k, order in zip((10, 200, 1, 1500), orderings(dtype) * 2, strict=False):
        CPU.check(x, k, axis=0, **order)


@each_size
@pytest.mark.parametrize("kind", ["normal", "two_values", "ascending"])
def test_columns_too_long_to_pack(dtype, kind):
    x = np.ascontiguousarray(make((17, 2**16 + 1), dtype, kind).T)
    for k, order in zip((200, 16_384), orderings(dtype), strict=False):
        assert pytopk.explain(x, k, axis=0).strategy == "columns"
        CPU.check(x, k, axis=0, **order)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_panels_of_any_width(dtype):
    for shape in [(17, 64), (63, 4200), (3, 64, 65), (300, 129)]:
        x = make(shape, dtype)
        for view in (x, x[..., ::-1], x[..., ::2]):
            CPU.check(view, 5, axis=-2)


def test_scratch_does_not_grow_with_the_input():
    def scratch(n, axis):
        return pytopk.explain(np.broadcast_to(np.zeros(4096, "f4"), (n, 4096)), 100, axis).scratch_bytes

    with using_threads(1):
        assert scratch(2**30, 0) < 2**21
        assert scratch(2**30, None) < 2**21
