"""When the threshold misleads, the fallbacks really run, and the answer stays the same."""

import numpy as np
import pytest
from support.data import each_size, make
from support.devices import applicable, checked_counts, each_fallback

from pytopk import _testing


@each_size
@each_fallback
def test_fallback_runs(dtype, route, counter):
    x = make((3, 300_007), dtype)
    ks = (50, 2048) if counter != "radix_selects" else (50, 2048, 20_000)
    for k in ks:
        for options in ({}, {"largest": False, "sorted": False}):
            assert checked_counts(route, x, k, **options)[counter] > 0, (k, options)


@pytest.mark.parametrize("threads", [32, 128, 1024])
@pytest.mark.parametrize(("fault", "counter"), [("too_few", "rescans"), ("too_many", "tightenings")])
def test_block_fallbacks_in_each_launch_shape(fault, counter, threads):
    x = make((2, 400_001))
    routes = [
        {"strategy": "block", "fault": fault, "threads": threads, "split": split} for split in (1, 2, 8)
    ]
    for route in applicable(routes, x, 6 * threads, device="cuda"):
        assert checked_counts(route, x, 6 * threads)[counter] > 0, route


@each_size
def test_radix_counts_each_row_once(dtype):
    assert checked_counts({"strategy": "radix"}, make((5, 100_000), dtype), 100)["radix_selects"] == 5


@pytest.mark.parametrize("strategy", ["block", "columns", "grid"])
@pytest.mark.parametrize("k", [50, 2048])
def test_ordinary_data_is_read_once(strategy, k):
    counts = checked_counts({"strategy": strategy}, make((4, 300_007)), k)
    assert counts["rescans"] == counts["radix_selects"] == 0


@each_size
@pytest.mark.parametrize(("n", "k"), [(256, 8), (1000, 32), (4097, 64), (3000, 128)])
def test_warp_tightens_when_too_many_items_tie(dtype, n, k):
    for kind in ("equal", "two_values"):
        assert checked_counts({"strategy": "warp"}, make((9, n), dtype, kind), k)["rescans"] > 0


@pytest.mark.parametrize("winners_are_sampled", [True, False])
@pytest.mark.parametrize(
    ("strategy", "k"), [("block", 2048), ("columns", 2048), ("grid", 2048), ("grid", 20_000)]
)
def test_data_built_against_the_sample(strategy, k, winners_are_sampled):
    x = make((2, 2**20))
    with _testing.forced(strategy):
        sampled = np.array(_testing.sampled_positions(x, k))
    x[:, sampled] += 100 if winners_are_sampled else -100
    assert any(checked_counts({"strategy": strategy}, x, k).values())
