"""A fault on any rank raises the same error on all, and leaves the group usable."""

import contextlib
from unittest import mock

import numpy as np
import pytest
from numpy.exceptions import AxisError
from support.data import make

import pytopk
from sharded.calls import (
    among,
    assert_error,
    check,
    check_usable,
    everywhere,
    own_part,
    select_in_subgroup,
    tensor,
    with_several,
)


@with_several
def test_an_error_in_a_subgroup_names_both_ranks(world):
    outcomes = world.attempt(select_in_subgroup, [1, 2], [make(9)] * 2, [2, -1])
    assert_error(outcomes[1:3], ValueError, r"rank 1 \(global rank 2\): k=-1")


SPOILED_SHARDS = {
    "none": lambda shard: None,
    "list": lambda shard: shard.tolist(),
    "complex": lambda shard: shard * 1j,
    "sparse": lambda shard: shard.to_sparse(),
    "meta": lambda shard: shard.to("meta"),
    "scalar": lambda shard: shard[0, 0],
    "grad": lambda shard: shard.requires_grad_(),
    "half": lambda shard: shard.half(),
    "fewer_rows": lambda shard: shard[:1],
    "host": lambda shard: shard.cpu(),
}


def misuse(rank, culprits, changes):
    """The call of `check_usable`, with changes on some ranks."""
    arguments = {"shard": own_part(rank, make((2, 40)), [10, 20, 30]), "k": 3}
    if rank.number in culprits:
        spoil = SPOILED_SHARDS.get(changes.pop("shard", None), lambda shard: shard)
        arguments |= {**changes, "shard": spoil(arguments["shard"])}
        if "ids" in changes:
            arguments["ids"] = tensor(rank, changes["ids"])
    pytopk.sharded_topk(**arguments)


def check_misuse(world, culprits, changes, error_type, pattern):
    """After a call like the good ranks', and after another."""
    for k in (4, 3):
        check(world, make((2, 40)), [10, 20, 30], k)
        assert_error(world.attempt(misuse, culprits, changes), error_type, pattern)
    check_usable(world)


@everywhere
@pytest.mark.parametrize(
    ("changes", "error_type", "pattern"),
    [
        ({"k": -1}, ValueError, "k=-1 is out of range"),
        ({"k": 3.0}, TypeError, "k must be an integer"),
        ({"axis": 2}, AxisError, "axis 2 is out of bounds"),
        ({"axis": None}, TypeError, "axis must be an integer"),
        ({"nan": "é" * 5000}, ValueError, "nan must be"),
        ({"sorted": "yes"}, ValueError, "sorted must be"),
        ({"index_dtype": "int8"}, ValueError, "index_dtype must be"),
        ({"ids": np.zeros(1)}, TypeError, "ids must hold integers"),
        ({"ids": np.arange(7)}, ValueError, "ids has shape"),
        ({"shard": "none"}, TypeError, "shard must be a PyTorch tensor, not NoneType"),
        ({"shard": "list"}, TypeError, "shard must be a PyTorch tensor, not list"),
        ({"shard": "complex"}, TypeError, "shard .*complex64"),
        ({"shard": "sparse"}, TypeError, "shard .*sparse"),
        ({"shard": "meta"}, TypeError, "shard .*meta"),
        ({"shard": "scalar"}, AxisError, ".*0-dimensional"),
        ({"shard": "grad"}, ValueError, "shard requires grad"),
    ],
)
def test_a_bad_argument_on_one_rank_raises_on_all(world, changes, error_type, pattern):
    culprit = len(pattern) % world.size
    check_misuse(world, [culprit], changes, error_type, f"^rank {culprit}: {pattern}")


@with_several
@pytest.mark.parametrize(
    ("changes", "error_type", "pattern"),
    [
        ({"k": 4}, ValueError, "k=4, but rank 0 has k=3"),
        ({"k": 2**62}, ValueError, f"k={2**62}, but rank 0 has k=3"),
        ({"axis": 0}, ValueError, "axis=0, but rank 0 has axis=1"),
        ({"largest": False}, ValueError, "largest=False"),
        ({"sorted": False}, ValueError, "sorted=False"),
        ({"nan": "last"}, ValueError, "nan='last'"),
        ({"by": "abs"}, ValueError, "by='abs'"),
        ({"index_dtype": "int32"}, ValueError, "index_dtype='int32'"),
        ({"ids": np.arange(1)}, ValueError, "has_ids=True"),
        ({"shard": "half"}, TypeError, "dtype='float16', but rank 0 has dtype='float32'"),
        ({"shard": "fewer_rows"}, ValueError, r"other_extents=\[1\], but rank 0 has other_extents=\[2\]"),
    ],
)
def test_ranks_that_differ_raise_on_all(world, changes, error_type, pattern):
    check_misuse(world, [2], changes, error_type, f"^rank 2 has {pattern}")


@with_several
def test_ranks_may_spell_an_argument_differently(world):
    changes = {"k": np.int8(3), "axis": 1, "largest": 1, "nan": np.str_("largest"), "index_dtype": np.int64}
    assert world.attempt(misuse, [1], changes) == [None] * world.size


@everywhere
@pytest.mark.parametrize("k", [41, 2**45, 2**63 - 1])
def test_k_above_the_total(world, k):
    check_misuse(world, range(world.size), {"k": k}, ValueError, f"k={k} is out of range.* 40 items a row")


@among("gloo-gpu")
def test_shards_on_two_types_of_device(world):
    check_misuse(world, [1], {"shard": "host"}, ValueError, "rank 1 has device='cpu'")


@among("nccl")
def test_nccl_takes_no_host_tensor(world):
    check_misuse(
        world, [0], {"shard": "host"}, ValueError, "shard is on cpu, but the group sends from cuda:0"
    )


@among("both")
def test_a_group_with_two_backends_takes_host_tensors(world):
    assert world.attempt(misuse, [0], {"shard": "host"}) == [None]


def overflow_int32(rank):
    pytopk.sharded_topk(tensor(rank, make(1)).expand(2**30), 0, index_dtype="int32")


@with_several
def test_int32_must_number_the_whole_row(world):
    assert_error(
        world.attempt(overflow_int32), ValueError, f"int32 cannot number the {world.size << 30} items"
    )


def fail_to_select(rank, error):
    from pytopk._beyond.sharded import candidates

    with mock.patch.object(candidates, "topk", side_effect=error if rank.number == 1 else candidates.topk):
        misuse(rank, [], {})


@with_several
def test_a_local_failure_raises_on_all(world):
    assert_error(world.attempt(fail_to_select, MemoryError()), MemoryError, "^rank 1: MemoryError")
    assert_error(world.attempt(fail_to_select, OSError("gone")), RuntimeError, "^rank 1: OSError.*gone")
    check_usable(world)


def select_on_a_full_gpu(rank):
    torch, shard, ballast = rank.torch, tensor(rank, make((2, 10))), []
    torch.cuda.set_per_process_memory_fraction(0.0 if rank.number == 0 else 1.0)
    try:
        for size in (1 << 20, 512) if rank.number == 0 else ():
            with contextlib.suppress(torch.cuda.OutOfMemoryError):
                while True:
                    ballast.append(rank.library.empty_bytes(size))
        pytopk.sharded_topk(shard, 3)
    finally:
        ballast.clear()
        torch.cuda.set_per_process_memory_fraction(1.0)


@among("gloo-gpu", "nccl", "both")
def test_a_full_gpu_raises_on_all(world):
    check_usable(world)
    assert_error(world.attempt(select_on_a_full_gpu), "OutOfMemoryError", "^rank 0: CUDA out of memory")
    check_usable(world)


@among("gloo")
def test_group_must_be_one(world):
    outcomes = world.attempt(misuse, range(world.size), {"group": [0, 1]})
    assert_error(outcomes, TypeError, "group must be a ProcessGroup or None, not list")


def test_without_a_process_group(torch):
    with pytest.raises(RuntimeError, match="init_process_group"):
        pytopk.sharded_topk(torch.ones(3), 1)
