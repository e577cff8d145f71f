"""The groups to test in, and calls and checks on all their ranks."""

import re

import numpy as np
import pytest
from support.data import make
from support.oracle import Ranking, assert_same

import pytopk

WORLDS = [
    pytest.param((4, "gloo", "torch"), id="gloo"),
    pytest.param((3, "gloo", "torch-gpu"), id="gloo-gpu", marks=pytest.mark.gpu),
    pytest.param((1, "nccl", "torch-gpu"), id="nccl", marks=pytest.mark.gpu),
    pytest.param((1, "cpu:gloo,cuda:nccl", "torch-gpu"), id="both", marks=pytest.mark.gpu),
]


def among(*names):
    return pytest.mark.parametrize("world", [each for each in WORLDS if each.id in names], indirect=True)


everywhere = among("gloo", "gloo-gpu", "nccl", "both")
with_several = among("gloo", "gloo-gpu")


def own_part(rank, x, cuts, axis=-1):
    """`cuts` are where the shards after the first begin. A smaller world ignores the last ones."""
    parts = np.split(x, cuts[: rank.dist.get_world_size() - 1], axis)
    return tensor(rank, parts[rank.number])


def tensor(rank, x):
    if x.size:
        return rank.library.from_numpy(x)
    return rank.torch.empty(x.shape, dtype=getattr(rank.torch, x.dtype.name), device=rank.library.device)


def fetch(rank, result):
    flat = rank.library.fetch(pytopk.TopK(*(part.flatten() for part in result)))
    return pytopk.TopK(*(part.reshape(result.values.shape) for part in flat))


def select(rank, x, cuts, k, axis=-1, ids=None, **options):
    """Twice, since a repeated call takes another way."""
    shard = own_part(rank, x, cuts, axis)
    ids = None if ids is None else own_part(rank, ids, cuts, axis)
    results = [pytopk.sharded_topk(shard, k, axis, ids=ids, **options) for _ in range(2)]
    return [fetch(rank, result) for result in results]


def check(world, x, cuts, k, axis=-1, ids=None, index_dtype=None, sorted=True, **order):
    expected = Ranking(x, axis, **order).topk(k, ids)
    wanted = np.dtype(index_dtype or ("int64" if ids is None else ids.dtype))
    for results in world.run(select, x, cuts, k, axis, ids, index_dtype=index_dtype, sorted=sorted, **order):
        for result in results:
            assert_same(result, expected, f"{x.dtype} {x.shape} cuts={cuts} k={k} axis={axis} {order}")
            assert result.indices.dtype == wanted


def check_usable(world):
    check(world, make((2, 40)), [10, 20, 30], 3)


def select_in_subgroup(rank, members, shards, ks):
    group = rank.dist.new_group(members)
    place = members.index(rank.number) if rank.number in members else 0
    return fetch(rank, pytopk.sharded_topk(tensor(rank, shards[place]), ks[place], group=group))


def assert_error(outcomes, error_type, pattern):
    assert len(set(map(repr, outcomes))) == 1, outcomes
    assert type(outcomes[0]).__name__ == getattr(error_type, "__name__", error_type), outcomes
    assert re.search(pattern, str(outcomes[0])), outcomes
