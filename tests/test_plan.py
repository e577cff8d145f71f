"""The GPU planner is a pure function, so these tests need no GPU."""

import itertools

import numpy as np
import pytest
from support.data import each_size
from support.layouts import unbacked
from support.scratch import scratch_bound

from pytopk import _testing

GPUS = {
    "sm_90": {"multiprocessors": 132, "shared_bytes_per_block": 232448, "architecture": 90},
    "sm_86": {"multiprocessors": 84, "shared_bytes_per_block": 101376, "architecture": 86},
    "sm_75": {"multiprocessors": 40, "shared_bytes_per_block": 65536, "architecture": 75},
}
ROWS = [1, 2, 7, 33, 64, 133, 1000, 4096, 200_000]
LENGTHS = [1, 9, 300, 4096, 8193, 20_000, 50_257, 65_537, 2**18, 10**6, 2**22 + 1, 10**8, 2**32 + 5]
KS = [1, 8, 16, 17, 100, 1000, 2048, 3073, 6145, 8193, 50_000, 2**20]

# The strides in items of a (rows, n) array, and the axis to select along.
LAYOUTS = {
    "contiguous": lambda rows, n: ((n, 1), -1),
    "columns": lambda rows, n: ((1, rows), -1),
    "stepped": lambda rows, n: ((2 * n + 1, 2), -1),
    "flattened_columns": lambda rows, n: ((1, rows), None),
}


def plan(rows, n, k, dtype="float32", layout="contiguous", gpu="sm_90", **options):
    strides, axis = LAYOUTS[layout](rows, n)
    return _testing.plan(unbacked((rows, n), dtype, strides), k, axis, **GPUS[gpu], **options)


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("layout", LAYOUTS)
@each_size
def test_scratch_is_bounded(dtype, layout, gpu):
    excesses = []
    for rows, n in itertools.product(ROWS, LENGTHS):
        if rows * n > 2**36:
            continue
        problem = (1, rows * n) if layout == "flattened_columns" else (rows, n)
        index_sizes = (4, 8) if problem[1] < 2**31 else (8,)
        ks = {k for k in (*KS, n // 16, n // 3, n) if 0 < k <= n}
        for k, index_size, sorted in itertools.product(ks, index_sizes, (True, False)):
            chosen = plan(rows, n, k, dtype, layout, gpu, index_dtype=f"i{index_size}", sorted=sorted)
            if (ratio := chosen.scratch_bytes / scratch_bound(*problem, k, dtype.itemsize, index_size)) > 1:
                excesses.append((ratio, f"({rows}, {n}) k={k} index_size={index_size} {chosen}"))
    excesses.sort(reverse=True)
    worst = [f"{ratio:.2f}x the bound: {case}" for ratio, case in excesses[:5]]
    assert not worst, "\n".join([f"{len(excesses)} plans take too much scratch", *worst])


@pytest.mark.parametrize(
    ("rows", "n", "k", "strategy"),
    [
        (65536, 64, 4, "lanes"),
        (65536, 1024, 32, "warp"),
        (1024, 131072, 50, "block"),
        (1, 2**28, 1024, "grid"),
        (4, 10**5, 10**5, "sort"),
    ],
)
def test_each_regime_gets_its_strategy(rows, n, k, strategy):
    assert plan(rows, n, k).strategy == strategy


def test_an_inner_axis_is_read_across_rows():
    assert plan(4096, 3000, 10, layout="columns").strategy == "warp"
    assert plan(512, 300_000, 10, layout="columns").strategy == "columns"


def plan_ragged(function, rows, n, k, dtype="float32", gpu="sm_90"):
    shape, count = ((n,), rows + 1) if function == "segmented_topk" else ((rows, n), rows)
    x = unbacked(shape, dtype, (n, 1)[-len(shape) :])
    return _testing.plan(x, k, function=function, lengths=np.zeros(count, np.int64), **GPUS[gpu])


@pytest.mark.parametrize(("rows", "n", "k"), [(4, 3000, 5), (900, 4000, 40), (5000, 30, 8), (3, 10**5, 9)])
def test_segments_are_not_taken_for_an_inner_axis(rows, n, k):
    segments, padded = (plan_ragged(function, rows, n, k) for function in ("segmented_topk", "topk"))
    assert (segments.strategy, segments.split) == (padded.strategy, padded.split)


def test_only_skewed_or_many_rows_are_sorted_into_tiers():
    assert plan_ragged("topk", 8, 131072, 2048).launches == 1
    assert plan_ragged("topk", 10**5, 100, 5).launches == 1
    assert plan_ragged("topk", 10**4, 10**5, 5).strategy == "ragged"
    assert plan_ragged("segmented_topk", 100, 10**7, 50).strategy == "ragged"


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("function", ["topk", "segmented_topk"])
@each_size
def test_scratch_of_ragged_rows_is_bounded(dtype, function, gpu):
    for rows, n, k in itertools.product(ROWS, LENGTHS, KS):
        items = n if function == "segmented_topk" else rows * n
        if max(items, rows * k) <= 2**36:
            bound = scratch_bound(rows, -(-items // rows), k, dtype.itemsize)
            assert plan_ragged(function, rows, n, k, dtype, gpu).scratch_bytes <= bound, (rows, n, k)


@pytest.mark.parametrize(
    ("route", "fits", "too_much"),
    [
        ({"strategy": "lanes"}, {"k": 16, "dtype": "f2"}, {"k": 17, "dtype": "f2"}),
        ({"strategy": "lanes"}, {"k": 8}, {"k": 9}),
        ({"strategy": "lanes"}, {"k": 4, "dtype": "i8"}, {"k": 5, "dtype": "i8"}),
        ({"strategy": "lanes"}, {"n": 32768}, {"n": 32769}),
        ({"strategy": "warp"}, {"n": 32768}, {"n": 32769}),
        ({"strategy": "warp"}, {"k": 128}, {"k": 129}),
        ({"strategy": "warp"}, {"n": 256, "k": 256}, {"n": 257, "k": 256}),
        ({"strategy": "warp", "split": 8}, {"k": 32}, {"k": 33}),
        ({"strategy": "columns"}, {"k": 6144}, {"k": 6145}),
        ({"strategy": "block", "threads": 32}, {"k": 192}, {"k": 193}),
        ({"strategy": "block", "threads": 1024}, {"k": 6144}, {"k": 6145}),
        ({"strategy": "block", "threads": 1024}, {"k": 3072, "dtype": "i8"}, {"k": 3073, "dtype": "i8"}),
        ({"strategy": "block", "split": 2}, {"gpu": "sm_90"}, {"gpu": "sm_86"}),
    ],
    ids=str,
)
def test_limits_of_forced_strategies(route, fits, too_much):
    problem = {"rows": 4, "n": 30_000, "k": 8}
    with _testing.forced(**route):
        chosen = plan(**problem | fits)._asdict()
        assert {name: chosen[name] for name in route} == route
        with pytest.raises(_testing.NotApplicable):
            plan(**problem | too_much)
