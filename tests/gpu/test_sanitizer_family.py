"""The rest of the selection family, on inputs small enough for compute-sanitizer."""

import numpy as np
import pytest
from support.data import ONE_OF_EACH_SIZE, make
from support.devices import GPU, RAGGED_ROUTES
from support.family import Rows, check_grad, check_segments, distinct_positions, integers, offsets_of, spread

pytestmark = [pytest.mark.sanitizer, pytest.mark.parametrize("dtype", ONE_OF_EACH_SIZE, ids=str)]

BRACKETS = [{"strategy": "bracket", **route} for route in RAGGED_ROUTES]


def test_kth_and_mask(dtype):
    for shape, k in [((9, 37), 3), ((5, 201), 100), ((2, 3001), 70), ((2, 20_001), 10_000)]:
        Rows(GPU, make(shape, dtype), routes=[{}]).check_kth_and_mask(k)
    Rows(GPU, make((701, 3), dtype), axis=0, routes=[{}]).check_kth_and_mask(300)


def test_bracket(dtype):
    for n, kind in [(3001, "normal"), (100_001, "normal"), (60_001, "two_values")]:
        Rows(GPU, make(n, dtype, kind), routes=BRACKETS).check_kthvalue(n // 3)


def test_ks_in_and_out_of_range(dtype):
    for n in (37, 9001):
        Rows(GPU, make((5, n), dtype), routes=[{}]).check_kth_and_mask(np.array([-1, 0, n // 2, n, n + 9]))


def test_lengths(dtype):
    for n, k in [(37, 40), (201, 8), (3001, 70), (20_001, 70)]:
        Rows(GPU, make((4, n), dtype), lengths=np.array([-1, 5, n // 2, n + 9])).check_topk_and_mask(k)


def test_segments(dtype):
    offsets = offsets_of([*spread(20, 300), 3001, 0, 70_001], start=1)
    for k in (4, 70):
        check_segments(GPU, make(offsets[-1], dtype), offsets, k)
    check_segments(GPU, make(20_001, dtype), np.array([-3, 100, 10**6, 15_000, 20_001]), 8200)


def test_magnitudes(dtype):
    for shape, k in [((9, 37), 3), ((2, 20_001), 70)]:
        GPU.check(make(shape, dtype, "specials"), k, by="abs", routes=[{}])


def test_ids(dtype):
    ids = make(201, f"i{dtype.itemsize}")
    Rows(GPU, make((5, 201)), lengths=integers(5, 0, 201), routes=[{}]).check_topk(30, ids=ids)


def test_grad(dtype):
    for n, axis in [(37, 0), (37, 1), (20_001, 0), (20_001, 1)]:
        indices = distinct_positions((5, 7), n, axis)
        indices[0, 0], indices[2, 3], indices[-1, -1] = -1, -(10**6), n
        check_grad(GPU, make(indices.shape, dtype), indices, n, axis)
