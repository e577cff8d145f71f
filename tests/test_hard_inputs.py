"""Kinds of input that have broken other top-k libraries, with the answers written out."""

import numpy as np
import pytest
from support.data import FLOATS, INTEGERS, make
from support.oracle import assert_same, selection

import pytopk

INF, NAN = np.inf, np.nan


def check(device, x, answer, **options):
    """Every row of x must give the indices `answer`."""
    answer = np.broadcast_to(answer, (*x.shape[:-1], len(answer)))
    device.check(x, answer.shape[-1], expected=selection(x, answer), **options)


def test_close_values_that_fill_a_candidate_buffer(device):
    row = (1 + np.arange(16385) * 2.0**-23).astype(np.float32)
    check(device, np.tile(row, (33, 1)), range(16384, 14336, -1))


def test_kth_value_is_minus_infinity(device):
    x = np.full((256, 2045), -INF, np.float32)
    x[:, -600:] = np.arange(600)
    check(device, x, [*range(2044, 1444, -1), *range(424)])


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS, ids=str)
def test_extremes_are_not_taken_for_sentinels(device, dtype):
    least, greatest = (-INF, INF) if dtype in FLOATS else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    check(device, np.array([greatest, 2, greatest, 1, greatest], dtype), [3, 1, 0, 2], largest=False)
    check(device, np.array([least, 1, least, 2, least], dtype), [3, 1, 0, 2])


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_nans_tie_whatever_their_sign(device, dtype):
    x = np.array([1, NAN, 3, -NAN], dtype)
    check(device, x, [1, 3, 2])
    check(device, x, [2, 0, 1], nan="last")
    check(device, np.array([1, 2, 3, NAN], dtype), [3, 2, 1])


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_zeros_tie_and_keep_their_sign(device, dtype):
    check(device, np.array([-0.0, 0.0, -1], dtype), [0, 1])


SUBNORMALS = np.array([0, 1e-45, -1e-45], np.float32)


def test_subnormals(device):
    check(device, SUBNORMALS, [1, 0, 2])


def test_subnormals_under_flush_to_zero(device, torch):
    torch.set_flush_denormal(True)
    try:
        check(device, SUBNORMALS, [1, 0, 2])
    finally:
        torch.set_flush_denormal(False)


def test_smallest_is_not_found_by_negation(device):
    check(device, np.array([5, -(2**31), 3], np.int32), [1, 2], largest=False)
    check(device, np.array([1, 0, 255], np.uint8), [1, 0], largest=False)


def test_integers_do_not_pass_through_floats(device):
    check(device, np.array([2**53, 2**53 + 1], np.int64), [1])


def test_more_rows_than_a_grid_dimension_holds(device):
    check(device, np.tile(np.arange(300, dtype=np.float32), (200_000, 1)), [299, 298, 297])


def test_width_is_not_taken_for_stride(device):
    x = np.full((4, 1024), 1e9, np.float32)[:, 1:1001]
    x[:] = np.arange(1000)
    check(device, x, [999, 998, 997])


def test_strided_smallest(device):
    check(device, np.array([9, 0, 7, 0, 8, 0], np.float32)[::2], [1, 2], largest=False)


@pytest.mark.parametrize(
    ("shape", "k", "result_shape"), [((10, 5), 0, (10, 0)), ((0, 5), 2, (0, 2)), ((3, 0), 0, (3, 0))]
)
def test_empty_work(device, shape, k, result_shape):
    x = np.zeros(shape, np.float32)
    expected = pytopk.TopK(np.zeros(result_shape, x.dtype), np.zeros(result_shape, np.int64))
    device.check(x, k, expected=expected)
    assert_same(pytopk.topk(x, k), expected)


def test_unsorted_values_stay_with_their_indices(device):
    device.check(np.random.default_rng(0).permutation(5000).astype(np.float32), 100, sorted=False)


def test_ties_go_to_the_lowest_indices(device):
    for largest in (True, False):
        check(device, make((2, 10**5), kind="equal"), [0, 1, 2, 3], largest=largest)


@pytest.mark.parametrize("n", [2**31 - 1, 2**32 + 5])
def test_positions_beyond_32_bits_on_the_cpu(n):
    x = np.zeros(n, np.int8)  # pages that are never written take no memory
    x[-1] = 1
    assert_same(pytopk.topk(x, 2), selection(x, np.array([n - 1, 0])))


def test_the_family_beyond_32_bits_on_the_cpu():
    n = 2**32 + 5
    x = np.zeros(n, np.int8)
    x[-2] = 1
    assert pytopk.kthvalue(x, n - 1).indices == n - 1
    assert pytopk.segmented_topk(x, np.array([n - 300, n - 3, n]), 1).indices.tolist() == [[n - 300], [n - 2]]
