"""Every strategy, item size and fallback on inputs small enough for compute-sanitizer.

Nothing here imports an array framework: start-up stays quick, and no caching allocator hides an overrun.
"""

import pytest
from support.data import ONE_OF_EACH_SIZE, make
from support.devices import GPU, checked_counts, each_fallback, most_for_lanes
from support.layouts import LAYOUTS

pytestmark = [pytest.mark.sanitizer, pytest.mark.parametrize("dtype", ONE_OF_EACH_SIZE, ids=str)]


def test_lanes(dtype):
    for n, k, lanes in [(37, 1, 1), (160, 4, 1), (160, 3, 4), (1001, most_for_lanes(dtype), 32)]:
        GPU.check(make((9, n), dtype), k, routes=[{"strategy": "lanes", "split": lanes}])


def test_warp(dtype):
    for n, k, lanes in [(13, 13, 8), (160, 8, 8), (1001, 32, 16), (4400, 100, 32)]:
        for kind in ("normal", "two_values", "specials"):
            GPU.check(make((5, n), dtype, kind), k, routes=[{"strategy": "warp", "split": lanes}])


def test_columns(dtype):
    routes = [{"strategy": "columns"}, {"strategy": "columns", "threads": 32, "samples": 1}]
    GPU.check(make((3001, 5), dtype), 20, axis=0, routes=routes)


def test_block(dtype):
    routes = [{"strategy": "block", "threads": 128, "split": split} for split in (1, 2)]
    for n, kind in [(301, "normal"), (20_001, "normal"), (9001, "two_values")]:
        GPU.check(make((2, n), dtype, kind), 70, routes=routes)


def test_grid(dtype):
    x = make(60_001, dtype)
    for k in (70, 6500):
        GPU.check(x, k, routes=[{"strategy": "grid", "split": 3}])
    GPU.check(
        x, 6500, routes=[{"strategy": strategy, "split": 3} for strategy in ("grid", "radix")], sorted=False
    )


def test_sort(dtype):
    for n in (201, 1301):
        GPU.check(make((2, n), dtype), n - 1, routes=[{"strategy": "sort", "threads": 64}])


def test_strided_input(dtype):
    routes = [{"strategy": strategy} for strategy in ("lanes", "warp", "block", "grid", "sort")]
    GPU.check(make((701, 3), dtype), 7, axis=0, routes=routes)
    GPU.check(make((701, 35), dtype), 20, axis=0, routes=[{"strategy": "warp", "threads": 256}])
    GPU.check(LAYOUTS["packed_field"](make((3, 701), dtype)), 7, axis=None, routes=routes)


@each_fallback
def test_fallbacks(dtype, route, counter):
    shape, n = (
        ({"threads": 64, "split": 1}, 10_001) if route["strategy"] == "block" else ({"split": 3}, 100_001)
    )
    assert checked_counts(route | shape, make(n, dtype), 70)[counter] > 0


@pytest.mark.parametrize("fault", ["too_few", "too_many"])
def test_fallbacks_of_a_cluster(dtype, fault):
    # Without clusters only the first route applies.
    routes = [{"strategy": "block", "fault": fault, "threads": 64, "split": split} for split in (1, 2)]
    GPU.check(make(6001, dtype), 70, routes=routes)
