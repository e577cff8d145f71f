"""Rows of unequal lengths through each strategy, and at the borders between the ragged strategy's tiers."""

import numpy as np
import pytest
from support import cuda
from support.data import each_size, make
from support.devices import FAULTS, GPU, ROUTES
from support.family import Rows, offsets_of, spread
from support.oracle import stable_segmented_topk

import pytopk
from pytopk import _testing

TIERS = [{"strategy": "ragged", **fault} for fault in ({}, *FAULTS)]


def check_tiers(lengths, k, dtype, kind="normal", routes=TIERS, **options):
    offsets = offsets_of(lengths, start=1)
    x = make(offsets[-1], dtype, kind)
    expected = stable_segmented_topk(x, offsets, k, **options)
    GPU.check_call(pytopk.segmented_topk, expected, routes, x=x, offsets=offsets, k=k, **options)


@each_size
@pytest.mark.parametrize(("n", "k"), [(300, 3), (2000, 40), (30_000, 100), (300_000, 700), (300_000, 9000)])
def test_lengths_on_every_strategy(dtype, n, k):
    lengths = np.array([0, 1, k - 1, k, k + 1, 2 * k + 1, n // 30, n // 3, n])
    for kind in ("normal", "two_values"):
        x = make((len(lengths), n), dtype, kind)
        Rows(GPU, x, lengths=lengths, routes=[*ROUTES, *TIERS]).check_topk(k)


@each_size
@pytest.mark.parametrize("k", [1, 10, 100, 1000])
@pytest.mark.parametrize("kind", ["normal", "ascending", "equal"])
def test_borders_between_tiers(dtype, k, kind):
    piece = 2**18 // dtype.itemsize
    borders = [border + step for border in (1024, 2048, 4096, 2 * piece, 3 * piece) for step in (-1, 0, 1)]
    check_tiers([*spread(1100, 30), *borders, 0], k, dtype, kind)


@each_size
def test_pieces_by_magnitude(dtype):
    check_tiers([5, 900_001, 9], 600, dtype, "random_bits", by="abs", largest=False)


@pytest.mark.sanitizer
@each_size
def test_all_tiers_on_small_inputs(dtype):
    check_tiers(
        [*spread(1030, 5), 5000, 100_000 // dtype.itemsize, 530_000 // dtype.itemsize, 0],
        9,
        dtype,
        routes=TIERS[:1],
    )


def test_segments_that_overlap_beyond_the_tables_are_whole_or_empty():
    x, k = make(100_000), 4
    offsets = np.tile([0, len(x)], 1000)
    with _testing.forced("ragged"):
        result = pytopk.segmented_topk(*(cuda.Mirror(each).export() for each in (x, offsets)), k)
    indices = cuda.take_result(result.indices)
    is_whole = (indices == pytopk.reference.topk(x, k).indices).all(-1)
    assert (indices[~is_whole] == -1).all()
    assert is_whole[::2].sum() >= 64
    assert not is_whole[1::2].any()
