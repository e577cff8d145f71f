"""Bracket's scopes and fallbacks, and the ways of Mark and Scatter."""

import numpy as np
import pytest
from support.data import KINDS, each_size, make
from support.devices import GPU, FallbackCounts
from support.family import Rows, distinct_positions, integers, spread
from support.oracle import scattered

import pytopk


def brackets(*shapes):
    return [{"strategy": "bracket", **shape} for shape in shapes]


# `threads` picks a block or a cluster for each row, and `samples` the grid.
BLOCKS = brackets({"threads": 128, "split": 1}, {"threads": 128, "split": 4})
GRIDS = brackets({"samples": 1, "threads": 128, "split": 3}, {"samples": 5, "threads": 128, "split": 7})


def fallbacks_of(route, x, k):
    counts = FallbackCounts()
    Rows(GPU, x, routes=[{**route, "counts": counts.address}]).check_kthvalue(k)
    return counts.read()


@each_size
@pytest.mark.parametrize("lanes", [1, 2, 4, 8, 16, 32])
def test_teams_of_any_width(dtype, lanes):
    for n in (8 * lanes - 1, 13 * lanes, 32 * lanes):
        x = np.concatenate([make((5, n), dtype, kind) for kind in KINDS])
        for lengths in (None, integers(len(x), 0, n, seed=1)):
            rows = Rows(GPU, x, lengths=lengths, routes=brackets({"split": lanes}))
            (rows.check_kthvalue if lengths is None else rows.check_mask)(integers(len(x), 1, n))


@each_size
@pytest.mark.parametrize("kind", KINDS)
def test_blocks_and_grids(dtype, kind):
    for n in (5001, 150_001):
        ks = np.array([1, 40, n // 3, n - 40, n])
        Rows(GPU, make((5, n), dtype, kind), routes=BLOCKS + GRIDS).check_kthvalue(ks)


@each_size
def test_rows_of_any_length(dtype):
    lengths = spread(30, 60_001)
    rows = Rows(GPU, make((30, 60_001), dtype), lengths=lengths, routes=BLOCKS + GRIDS)
    rows.check_mask(lengths // 2)


@each_size
@pytest.mark.parametrize("kind", ["normal", "ascending", "equal", "two_values", "smooth"])
def test_ordinary_data_needs_no_fallback(dtype, kind):
    for shape in [(4, 30_001), (2**22 + 1,)]:
        x = make(shape, dtype, kind)
        for k in (1, shape[-1] // 2, shape[-1]):
            assert not any(fallbacks_of({"strategy": "bracket"}, x, k).values())


def test_lists_have_room_for_what_lies_between_median_pivots():
    route = {"strategy": "bracket", "samples": 15, "threads": 256}
    assert not any(fallbacks_of(route, make((300, 100_001), "int16"), 50_000).values())


@pytest.mark.sanitizer
@each_size
@pytest.mark.parametrize("fault", ["too_few", "too_many"])
def test_fallbacks(dtype, fault):
    x = make(20_001, dtype, "narrow")
    assert fallbacks_of({**BLOCKS[0], "fault": fault}, x, 7000)["rescans"] == 1
    assert fallbacks_of({**GRIDS[0], "fault": fault}, x, 7000)["radix_selects"] == 1


@pytest.mark.sanitizer
@each_size
def test_clusters_and_long_lists(dtype):
    Rows(GPU, make((2, 3001), dtype), routes=BLOCKS).check_kthvalue(1000)
    Rows(GPU, make(100_001, dtype), routes=GRIDS).check_kthvalue(50_000)


def test_rows_in_several_batches():
    x = make((40, 200_001), "int8")
    Rows(GPU, x, routes=brackets({"samples": 1})).check_kthvalue(integers(40, 1, 200_001))


@pytest.mark.sanitizer
@each_size
def test_masks_of_rows_that_start_anywhere(dtype):
    x = make((5, 1104), dtype, "narrow")
    for view in (x, x[:, :1101], x[:, 3:], x.T):
        Rows(GPU, view, axis=int(view.shape[0] == 5), routes=[{}]).check_mask(300)
    Rows(GPU, np.asfortranarray(x), routes=[{}]).check_mask(300)


@pytest.mark.sanitizer
@each_size
def test_gradients_by_tiles_buckets_and_two_steps(dtype):
    cases = [((70, 3), 101, 1), ((2, 30, 160), 301, 1), ((30, 161), 301, 0), ((5000,), 70_001, 0)]
    for shape, n, axis in cases:
        values, scattered_about = make(shape, dtype, "random_bits"), distinct_positions(shape, n, axis)
        # Those at the front overflow their buckets.
        for indices in (scattered_about, np.indices(shape)[axis]):
            expected = scattered(values, indices, n, axis)
            arguments = {"grad_values": values, "indices": indices, "n": n, "axis": axis}
            GPU.check_call(pytopk.topk_grad, expected, [{}, {"split": 2}, {"split": 4}], **arguments)
