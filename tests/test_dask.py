"""topk of Dask arrays: its results and its graph."""

import io
from collections import Counter

import numpy as np
import pytest
from support import libraries
from support.data import DTYPES, INTEGERS, all_orderings, make
from support.devices import using_threads
from support.lazy import computed, da, dask, every_block, unreadable, watched
from support.oracle import Ranking, assert_same, stable_topk
from support.process import run_python

import pytopk

each_chunk_library = libraries.among("numpy", "cupy-gpu")


def lazy(library, x, chunks):
    return da.from_array(library.from_numpy(x), chunks, asarray=False)


def check(library, result, expected, case=""):
    __tracebackhide__ = True
    fetched = library.fetch(computed(result))
    assert_same(fetched, expected, case)
    assert fetched.indices.dtype == expected.indices.dtype, case
    for promised, part in zip(result, fetched, strict=True):
        assert library.owns(promised._meta)
        assert (promised.dtype, promised.shape) == (part.dtype, part.shape), case


def random_chunks(rng, shape):
    """Cuts may coincide, which makes empty chunks."""
    cuts = (np.sort(rng.integers(0, n + 1, rng.integers(0, 7 - len(shape)))) for n in shape)
    return tuple(tuple(np.diff([0, *each, n]).tolist()) for each, n in zip(cuts, shape, strict=True))


def random_operand(rng, library, array):
    if rng.random() < 0.5:
        return library.from_numpy(array)
    return lazy(library, array, tuple(rng.integers(1, 9, array.ndim).tolist()))


@each_chunk_library
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_any_chunks_give_the_result_of_the_whole(library, dtype):
    rng = np.random.default_rng(DTYPES.index(dtype))
    for number, order in enumerate(all_orderings(dtype) * 2):
        shape = tuple(
            rng.choice([0, 1, 3, 7, 12], rng.integers(1, 4), p=[0.04, 0.1, 0.2, 0.33, 0.33]).tolist()
        )
        axis = [None, *range(-len(shape), len(shape))][rng.integers(0, 2 * len(shape) + 1)]
        x, chunks = make(shape, dtype, "specials", number), random_chunks(rng, shape)
        n = x.size if axis is None else shape[axis]
        k = int(rng.choice([0, n, *rng.integers(0, n + 1, 4)]))
        result = pytopk.topk(lazy(library, x, chunks), k, axis, **order)
        check(library, result, stable_topk(x, k, axis, **order), f"{chunks=} {k=} {axis=} {order}")


@each_chunk_library
@pytest.mark.parametrize("given", [("lengths",), ("ids",), ("lengths", "ids")], ids="+".join)
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_lengths_and_ids(library, given, axis):
    rng = np.random.default_rng(len(given[0]) + len(given))
    for number, order in enumerate(all_orderings(np.dtype("float32"))):
        shape = tuple(rng.integers(1, 9, rng.integers(1, 4)).tolist())
        x, chunks = make(shape, "float32", "specials", number), random_chunks(rng, shape)
        n, rows = (x.size, ()) if axis is None else (shape[axis], np.delete(shape, axis))
        ids_shape = [extent if rng.random() < 0.7 else 1 for extent in shape][rng.integers(0, 2) :]
        arrays = {
            "lengths": np.asarray(rng.integers(-1, n + 2, rows)).astype(INTEGERS[number]),
            "ids": rng.integers(-99, 99, [1, *ids_shape]).astype(INTEGERS[-number]).reshape(ids_shape),
        }
        arrays = {name: arrays[name] for name in given}
        k = int(rng.integers(1, n + (3 if "lengths" in given else 1)))
        operands = {name: random_operand(rng, library, array) for name, array in arrays.items()}
        result = pytopk.topk(lazy(library, x, chunks), k, axis, **operands, **order)
        expected = Ranking(x, axis, arrays.get("lengths"), **order).topk(k, arrays.get("ids"))
        check(library, result, expected, f"{chunks=} {k=} {order} {arrays}")


@each_chunk_library
@pytest.mark.parametrize("axis", [None, 1])
@pytest.mark.parametrize("k", [5, 1800])
def test_ties_go_by_position_through_a_deep_tree(library, axis, k):
    x = make((2, 1800), "float16", "two_values")
    check(library, pytopk.topk(lazy(library, x, (2, 6)), k, axis), stable_topk(x, k, axis))


@each_chunk_library
@pytest.mark.parametrize("device", ["cpu", "auto"])
def test_the_other_options(library, device):
    x = make((3, 50), kind="two_values")
    ids = np.arange(50, dtype=np.int16)[::-1]
    for arrays in ({}, {"lengths": np.array([0, 7, 50])}, {"ids": ids}):
        options = {name: library.from_numpy(array) for name, array in arrays.items()}
        result = pytopk.topk(
            lazy(library, x, 20), 9, sorted=False, index_dtype="int32", device=device, **options
        )
        check(library, result, pytopk.topk(x, 9, index_dtype="int32", **arrays))


def test_arrays_as_users_have_them():
    x = np.asfortranarray(make((6, 40), kind="specials")).astype(">f4")[::-1]
    for options in ({}, {"lengths": [3, 0, 40, 2**62, -5, 21], "ids": np.arange(40, dtype=">u2")}):
        result = pytopk.topk(da.from_array(x, (6, 7)), np.int8(5), **options)
        check(libraries.load("numpy"), result, pytopk.topk(x, 5, **options))


def test_positions_pass_32_bits():
    x = da.concatenate([da.zeros(2**32, chunks=2**29, dtype="int8"), np.array([0, 1], "int8")])
    assert computed(pytopk.topk(x, 2, lengths=2**33).indices[:1]).tolist() == [2**32 + 1]
    with pytest.raises(ValueError, match="int32 cannot number"):
        pytopk.topk(x, 2, index_dtype="int32")


def test_unknown_sizes_along_other_axes():
    x, lengths = make((12, 30), kind="two_values"), np.arange(12) * 3
    keeps = np.arange(12) % 3 + np.arange(12) // 8 * 9 < 2
    kept = da.from_array(keeps, 4)
    rows = da.from_array(x, (4, 7))[kept]
    assert_same(computed(pytopk.topk(rows, 9)), stable_topk(x[keeps], 9))
    result = pytopk.topk(rows, 9, lengths=da.from_array(lengths, 4)[kept], ids=-np.arange(30))
    assert_same(computed(result), Ranking(x[keeps], -1, lengths[keeps]).topk(9, -np.arange(30)))


WAYS_TO_COMPUTE = {
    "together": lambda result: dask.compute(*result),
    "unoptimized": lambda result: dask.compute(*result, optimize_graph=False),
    "with_later_work": lambda result: dask.compute(result.values * 1, result.indices + 0),
    "optimized_first": lambda result: dask.compute(*dask.optimize(*result)),
    "optimized_apart": lambda result: dask.compute(*(dask.optimize(part)[0] for part in result)),
    "persisted": lambda result: [part.compute() for part in dask.persist(*result)],
    "in_a_delayed": lambda result: dask.delayed(tuple)(list(result)).compute(),
}


@pytest.mark.parametrize(("axis", "chunks"), [(None, (7, 3)), (0, (7, 30)), (1, (7, 3)), (1, (7, 60))])
@pytest.mark.parametrize("way", WAYS_TO_COMPUTE)
def test_each_chunk_is_read_once_for_both_results(axis, chunks, way):
    x, reads = make((20, 60)), []
    source = watched(x, chunks, reads.append)
    result = pytopk.topk(source, 4, axis)
    assert not reads
    assert_same(WAYS_TO_COMPUTE[way](result), stable_topk(x, 4, axis))
    assert sorted(reads) == every_block(source)


def test_a_slice_of_the_result_reads_its_own_rows():
    reads = []
    computed(pytopk.topk(watched(make((4, 9)), (2, 3), reads.append), 2).indices[3])
    assert sorted(reads) == [(1, 0), (1, 1), (1, 2)]


def test_the_drop_ins_stay_lazy():
    x = make((3, 20), kind="mostly_nan")
    assert_same(computed(pytopk.compat.numpy.top_k(da.from_array(x, 6), 4)), stable_topk(x, 4, nan="last"))
    assert isinstance(pytopk.compat.torch.topk(unreadable(x, 6), 4, 1).indices, da.Array)


def own_tasks(result):
    graph = {**result.values.dask, **result.indices.dask}
    return {key: task for key, task in graph.items() if key[0].startswith("topk")}


def test_the_graph_is_a_tree_with_readable_names():
    tasks = own_tasks(pytopk.topk(da.zeros((40, 50), chunks=1), 3, None))
    names = Counter(map(dask.utils.key_split, tasks))
    assert names == {
        "topk-chunk": 2000,
        "topk-merge": 133,
        "topk-finish": 1,
        "topk-values": 1,
        "topk-indices": 1,
    }
    assert max(len(task.dependencies) for task in tasks.values()) == 16


def test_large_parts_are_merged_in_pairs():
    tasks = own_tasks(pytopk.topk(da.zeros((10**5, 10**4), chunks=(-1, 100)), 100))
    assert max(len(task.dependencies) for task in tasks.values()) == 2


def test_keys_differ_with_every_argument_and_with_nothing_else():
    name = "pytopk.topk(da.arange(9, chunks=2), 3, lengths=5).values.name"
    assert run_python("-c", f"import dask.array as da, pytopk; print({name})").strip() == eval(name)
    x = da.zeros((4, 4), chunks=2)
    changes = [
        *({}, {"x": x + 1}, {"k": 3}, {"axis": 0}, {"axis": None}, {"largest": False}, {"nan": "last"}),
        *({"by": "abs"}, {"index_dtype": "int32"}, {"device": "cpu"}),
        *({name: [1, 2, 3, last]} for name in ("lengths", "ids") for last in (0, 4)),
    ]
    keys = Counter(key for change in changes for key in own_tasks(pytopk.topk(**{"x": x, "k": 2} | change)))
    assert set(keys.values()) == {1}


def test_every_task_may_run_twice():
    x, lengths, ids = make((3, 200), kind="two_values"), np.array([200, 3, 90]), -np.arange(200)

    def get_twice(graph, keys):
        data = {}
        for key in dask.core.toposort(graph):
            graph[key](data)
            data[key] = graph[key](data)
        return [data[key] for key in keys]

    result = pytopk.topk(da.from_array(x, (3, 5)), 7, lengths=lengths, ids=ids)
    graph = {**result.values.dask, **result.indices.dask}
    graph = {
        key: node if callable(node) else dask.task_spec.DataNode(key, node) for key, node in graph.items()
    }
    assert_same(
        get_twice(graph, [(part.name, 0, 0) for part in result]), Ranking(x, -1, lengths).topk(7, ids)
    )


@pytest.mark.parametrize(("chunk_count", "threads"), [(1, 8), (4, 2), (20, 1)])
def test_the_chunks_share_the_threads(chunk_count, threads):
    job = next(iter(own_tasks(pytopk.topk(da.zeros(chunk_count, chunks=1), 1)).values())).args[0]
    request = pytopk._request.Request("topk", make((64, 1000)), 1)
    with using_threads(8), pytopk._testing.forced(all_cpu_threads=True):
        request.run_on_memory(job.threads)
        assert (
            pytopk._core.engine.explain(request.call, request.arrays, request.arrays.x.device).threads
            == threads
        )


def test_the_progress_bar_follows_the_chunks():
    from dask.diagnostics import Profiler, ProgressBar

    printed = io.StringIO()
    with ProgressBar(out=printed), Profiler() as profiler:
        computed(pytopk.topk(da.arange(100, chunks=10), 3), scheduler="threads")
    assert "100% Completed" in printed.getvalue()
    assert len({task.key for task in profiler.results if "arange-topk-chunk" in str(task.key)}) == 10
