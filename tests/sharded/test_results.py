"""Every rank gets what topk gives on the whole."""

import numpy as np
import pytest
from support.data import DTYPES, all_orderings, make
from support.oracle import assert_same, stable_topk

import pytopk
from sharded.calls import (
    among,
    assert_error,
    check,
    check_usable,
    everywhere,
    fetch,
    own_part,
    select_in_subgroup,
    tensor,
    with_several,
)


@everywhere
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_short_shards_never_displace_the_worst_items(world, dtype):
    x = make((3, 40), dtype, "specials")
    for order in all_orderings(dtype):
        check(world, x, [3, 3, 30], 38, **order)


@everywhere
def test_random_cases(world):
    rng = np.random.default_rng(0)
    for seed in range(60):
        shape = list(rng.integers(1, 5, rng.integers(1, 4)))
        axis = int(rng.integers(-len(shape), len(shape)))
        n = shape[axis] = int(rng.choice([1, 7, 100, 5000]))
        dtype = DTYPES[seed % len(DTYPES)]
        x = make(shape, dtype, rng.choice(["normal", "equal", "two_values", "mostly_nan"]), seed)
        k = int(rng.integers(0, min(n, rng.choice([5, 300])) + 1))
        options = {"index_dtype": rng.choice([None, "int32"]), "sorted": bool(seed % 3)}
        cuts = np.sort(rng.integers(0, n + 1, 3))
        check(world, x, cuts, k, axis, **options, **rng.choice(all_orderings(dtype)))


@with_several
def test_lengths_may_change_between_like_calls(world):
    every_cuts = [[25, 50, 75], [10, 60, 90], [0, 0, 0], [100, 100, 100], [2, 4, 98], [25, 50, 75]]
    for seed, cuts in enumerate(every_cuts):
        check(world, make((3, 100), kind="narrow", seed=seed), cuts, 9)


@everywhere
@pytest.mark.parametrize(
    ("shape", "k"), [((3, 8), 0), ((3, 0), 0), ((0, 8), 5), ((3, 8), 8), ((60_000, 8), 7)]
)
def test_empty_and_full_results(world, shape, k):
    check(world, make(shape), [2, 4, 6], k)


@everywhere
@pytest.mark.parametrize(("dtype", "index_dtype"), [("uint16", None), ("int8", "int64"), ("uint64", None)])
def test_ids_are_returned_but_ties_go_by_position(world, dtype, index_dtype):
    x = make((3, 50), kind="two_values")
    for shape in [(50,), (3, 50)]:
        check(world, x, [4, 4, 30], 20, ids=make(shape, dtype, "random_bits"), index_dtype=index_dtype)


def select_strided(rank, x, k):
    return fetch(rank, pytopk.sharded_topk(own_part(rank, x, [10, 25, 30], 0).T[::2], k))


@everywhere
def test_a_strided_shard(world):
    x = make((40, 6))
    for result in world.run(select_strided, x, 12):
        assert_same(result, stable_topk(x.T[::2], 12))


def select_in_modes(rank, x, k):
    torch, shard = rank.torch, own_part(rank, x, [10, 25, 30])
    group = rank.dist.new_group()
    results = []
    for mode in (torch.inference_mode(), torch.enable_grad(), torch.inference_mode(), torch.device("meta")):
        with mode:
            results.append(pytopk.sharded_topk(shard, k, group=group))
    with torch.no_grad():
        results.append(pytopk.sharded_topk(shard.requires_grad_(), k, group=group))
    return [fetch(rank, result) for result in results]


@everywhere
def test_modes_may_change_between_calls(world):
    x = make((3, 40))
    for results in world.run(select_in_modes, x, 12):
        for result in results:
            assert_same(result, stable_topk(x, 12))


@with_several
@pytest.mark.parametrize("members", [[0, 2], [1]])
def test_subgroups(world, members):
    x = make((3, 40), kind="two_values")
    outcomes = world.attempt(select_in_subgroup, members, np.split(x, len(members), 1), [25, 25])
    for number, outcome in enumerate(outcomes):
        if number in members:
            assert_same(outcome, stable_topk(x, 25))
        else:
            assert_error([outcome], ValueError, f"rank {number} is not in group")
    check_usable(world)


def select_on_streams(rank, xs, k):
    torch, results = rank.torch, []
    for shard in [own_part(rank, x, [10, 25, 30]) for x in xs]:
        with torch.cuda.stream(torch.cuda.Stream()):
            late = torch.zeros_like(shard)
            torch.cuda._sleep(10**7)
            results.append((shard, pytopk.sharded_topk(late.copy_(shard), k)))
    torch.cuda.synchronize()
    return [fetch(rank, result) for _, result in results]


@among("gloo-gpu", "nccl", "both")
def test_calls_follow_the_current_stream(world):
    xs = [make((3, 40), seed=seed) for seed in range(4)]
    for results in world.run(select_on_streams, xs, 5):
        for x, result in zip(xs, results, strict=True):
            assert_same(result, stable_topk(x, 5))


def select_compiled(rank, xs, k):
    step = rank.torch.compile(lambda shard: pytopk.sharded_topk(-shard, k), backend="aot_eager")
    return [fetch(rank, step(tensor(rank, x))) for x in xs]


@among("nccl")
def test_a_compiled_function_may_call_it(world):
    xs = [make((3, 40), seed=seed) for seed in range(3)]
    (results,) = world.run(select_compiled, xs, 5)
    for x, result in zip(xs, results, strict=True):
        assert_same(result, stable_topk(-x, 5))
