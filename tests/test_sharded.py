"""sharded_topk in real processes. A function that takes a `rank` runs in each of them."""

import contextlib
import gc
import re
import weakref
from unittest import mock

import numpy as np
import pytest
from numpy.exceptions import AxisError
from support import libraries
from support.data import DTYPES, all_orderings, make
from support.oracle import Ranking, assert_same, stable_topk
from support.ranks import World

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


@pytest.fixture(scope="module")
def started():
    worlds = {}
    yield worlds
    for world in worlds.values():
        world.close()


@pytest.fixture
def world(request, started, tmp_path_factory):
    libraries.load(request.param[-1])
    if request.param not in started:
        started[request.param] = World(*request.param, tmp_path_factory.mktemp("ranks") / "store")
    return started[request.param]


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


def record_messages(rank, calls):
    """The bytes that this rank gives to each collective of each call."""
    from pytopk._beyond.sharded import message

    group, sizes = rank.dist.new_group(), []
    for n, k in calls:
        with mock.patch.object(message, "_all_gather", wraps=message._all_gather) as gather:
            pytopk.sharded_topk(tensor(rank, make((4, n))), k, group=group)
        sizes.append([call.args[1].nbytes for call in gather.call_args_list])
    return sizes


@among("gloo", "nccl")
def test_a_repeated_call_sends_one_message_of_k_candidates(world):
    five, six = (16 + 4 * k * (4 + 8) for k in (5, 6))
    for sizes in world.run(record_messages, [(100, 5), (100, 5), (9000, 5), (100, 6), (100, 6), (100, 5)]):
        assert sizes == [[16, five], [five], [five], [five, six], [six], [six, five]]


def select_many_ks(rank, ks):
    from pytopk._beyond.sharded.link import link_of

    shard = tensor(rank, make((100, 1000)))
    for k in ks:
        pytopk.sharded_topk(shard, k)
    return [each.message.received.nbytes for each in link_of(rank.dist.group.WORLD, None).kept.values()]


@among("gloo")
def test_the_kept_buffers_are_bounded(world):
    for sizes in world.run(select_many_ks, [300, 301, 302, 303, 1000]):
        assert 0 < sum(sizes) <= 4 << 20


def select_in_subgroup(rank, members, shards, ks):
    group = rank.dist.new_group(members)
    place = members.index(rank.number) if rank.number in members else 0
    return fetch(rank, pytopk.sharded_topk(tensor(rank, shards[place]), ks[place], group=group))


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


@with_several
def test_an_error_in_a_subgroup_names_both_ranks(world):
    outcomes = world.attempt(select_in_subgroup, [1, 2], [make(9)] * 2, [2, -1])
    assert_error(outcomes[1:3], ValueError, r"rank 1 \(global rank 2\): k=-1")


def assert_error(outcomes, error_type, pattern):
    assert len(set(map(repr, outcomes))) == 1, outcomes
    assert type(outcomes[0]).__name__ == getattr(error_type, "__name__", error_type), outcomes
    assert re.search(pattern, str(outcomes[0])), outcomes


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


def outlives_its_group(rank):
    from pytopk._beyond.sharded.link import link_of

    group = rank.dist.new_group()
    pytopk.sharded_topk(tensor(rank, make(9)), 2, group=group)
    link = weakref.ref(link_of(group, None))
    rank.dist.barrier()
    rank.dist.destroy_process_group(group)
    del group
    gc.collect()
    return link() is not None


@among("gloo")
def test_buffers_go_with_their_group(world):
    assert not any(world.run(outlives_its_group))


@among("gloo")
def test_group_must_be_one(world):
    outcomes = world.attempt(misuse, range(world.size), {"group": [0, 1]})
    assert_error(outcomes, TypeError, "group must be a ProcessGroup or None, not list")


def test_without_a_process_group(torch):
    with pytest.raises(RuntimeError, match="init_process_group"):
        pytopk.sharded_topk(torch.ones(3), 1)
