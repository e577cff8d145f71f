"""An accumulator gives what topk gives on the whole array, however that is cut."""

import copy
import itertools
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.chunks import check_chunks, cut, fed, shuffled
from support.data import DTYPES, KINDS, all_orderings, each_size, make
from support.devices import ROUTES
from support.layouts import LAYOUTS
from support.libraries import among
from support.oracle import assert_same, stable_topk

import pytopk


@given(data=st.data())
def test_any_chunks_in_any_order(device, data):
    draw = data.draw
    lengths = draw(st.lists(st.sampled_from([0, 1, 2, 7, 40, 300, 2500]), max_size=7))
    shape = draw(st.lists(st.integers(1, 5), max_size=2))
    axis = draw(st.integers(0, len(shape)))
    shape.insert(axis, sum(lengths) + draw(st.integers(0, 50)))
    dtype, seed = draw(st.sampled_from(DTYPES)), draw(st.integers(0, 99))
    x = make(shape, dtype, draw(st.sampled_from(KINDS)), seed)
    k, order = draw(st.sampled_from([0, 1, 3, 50, 1000, 9000])), draw(st.sampled_from(all_orderings(dtype)))
    expected = stable_topk(x, min(k, shape[axis]), axis, **order)
    pieces = shuffled(cut(x, lengths, axis), seed)
    check_chunks(device, expected, pieces, k, axis, workers=draw(st.integers(1, 3)), **order)


@each_size
@pytest.mark.parametrize(
    "kind", ["normal", "ascending", "descending", "equal", "mostly_minus_inf", "specials"]
)
@pytest.mark.parametrize(
    ("rows", "length", "k"), [(5, 900, 7), (1, 13_000, 9), (3, 20_000, 300), (1, 60_000, 7000)]
)
def test_later_chunks_are_held_to_the_best_so_far(device, dtype, kind, rows, length, k):
    x = make((rows, 4 * length + 3), dtype, kind)
    first, second, third, fourth = cut(x, [length] * 3)
    for order in ({}, {"largest": False, "by": "abs"}, {"nan": "last"}):
        routes = ROUTES if not order else ROUTES[:1]
        pieces = [second, fourth, first, third]
        check_chunks(device, stable_topk(x, k, **order), pieces, k, routes=routes, **order)


@pytest.mark.sanitizer
@each_size
def test_chunks_that_add_few_items_or_none(device, dtype):
    x = make((2, 36_000), dtype)
    x[:, 12_000:] = x.min()
    x[0, -5:] = x.max()
    routes = [{"strategy": "block", "split": 1}, {"strategy": "block", "split": 4}, {"strategy": "grid"}]
    for k in (40, 7000):
        check_chunks(device, stable_topk(x, k), cut(x, [12_000] * 2), k, routes=routes)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_chunks_of_any_layout(device, layout):
    chunks = [make((3, 3000), seed=seed) for seed in range(3)]
    chunks[::2] = map(LAYOUTS[layout], chunks[::2])
    expected = stable_topk(np.concatenate(chunks, -1, dtype="float32"), 20)
    check_chunks(device, expected, list(zip(chunks, (0, 3000, 6000), strict=True)), 20)


def test_shards_merged_with_local_indices(device):
    x = np.tile(np.arange(8192, dtype="float32"), (2, 1))
    expected = stable_topk(x, 4)
    assert expected.indices.tolist() == [[8191, 8190, 8189, 8188]] * 2
    check_chunks(device, expected, cut(x, [3, 4000, 0, 1, 2000, 2186, 1]), 4, workers=8)


def test_a_large_k_from_short_chunks(device):
    x = make((2, 30_000), kind="two_values")
    check_chunks(device, stable_topk(x, 20_000), shuffled(cut(x, [500] * 59)), 20_000, workers=2)


@pytest.mark.parametrize("axis", [0, 1])
def test_merges_of_many_items(device, axis):
    x = np.moveaxis(make((300, 6000), "int16"), 1, axis)
    check_chunks(device, stable_topk(x, 1501, axis), cut(x, [2000, 2000], axis), 1501, axis, workers=2)


def test_an_empty_batch(device):
    x = make((0, 9))
    check_chunks(device, stable_topk(x, 5), cut(x, [4]), 5, workers=2)


def test_offsets_beyond_32_bits(device):
    pieces = [(np.array([1, 5], "int8"), 2**63 - 3), (np.array([5, 0], "int8"), 2**32)]
    expected = pytopk.TopK(np.array([5, 5, 1], "int8"), np.array([2**32, 2**63 - 2, 2**63 - 3]))
    check_chunks(device, expected, pieces, 3)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "bool"])
def test_results_come_in_the_library_of_the_chunks(library, dtype):
    x = make((3, 700, 2), dtype)
    pieces = cut(x, [5, 300], 1)
    first, second = (fed(pieces[worker::2], 9, 1, library.from_numpy) for worker in range(2))
    first.merge(second)
    result = library.fetch(first.result())
    assert_same(result, stable_topk(x, 9, 1))
    assert result.indices.dtype == library.index_dtype


def test_a_merge_brings_the_state_from_another_library(library):
    x = make((2, 500))
    first, second = cut(x, [200])
    own, plain = fed([first], 6, convert=library.from_numpy), fed([second], 6)
    twin = copy.copy(own)
    own.merge(plain)
    plain.merge(twin)
    assert_same(library.fetch(own.result()), stable_topk(x, 6))
    assert_same(plain.result(), stable_topk(x, 6))


def test_the_default_offset_follows_the_furthest_item():
    accumulator = fed([([1], 10), ([2], 3), (np.zeros(0, int), 50), ([3], None)], 3)
    assert accumulator.result().indices.tolist() == [11, 3, 10]


def test_the_result_widens_and_stays_the_callers():
    accumulator, chunk = pytopk.Accumulator(3), np.array([4.0, 2.0])
    accumulator.update(chunk[:0])
    assert accumulator.result().values.shape == (0,)
    accumulator.update(chunk)
    early = accumulator.result()
    assert early.values.tolist() == [4, 2]
    early.values[:], early.indices[:], chunk[:] = 9, 9, 3
    accumulator.update(chunk)
    assert_same(accumulator.result(), stable_topk(np.array([4.0, 2, 3, 3]), 3))


def test_a_merge_leaves_the_other_as_it_was():
    first, second, empty = fed([([1, 8], 0)], 2), fed([([5, 3], 2)], 2, axis=0), pytopk.Accumulator(2)
    empty.merge(second)
    empty.update([9])
    first.merge(pytopk.Accumulator(2))
    first.merge(second)
    assert [each.result().indices.tolist() for each in (first, second, empty)] == [[1, 2], [2, 3], [4, 2]]


def test_threads_may_share_one():
    x, accumulator = make((4, 200_000)), pytopk.Accumulator(50)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda piece: accumulator.update(*piece), cut(x, [2000] * 99)))
    assert_same(accumulator.result(), stable_topk(x, 50))


def test_memory_does_not_grow_with_the_chunks():
    chunk, accumulator = make((8, 500)), pytopk.Accumulator(2000)
    tracemalloc.start()
    for _ in range(1000):
        accumulator.update(chunk)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 2.2 * sum(part.nbytes for part in accumulator.result())


X = make((2, 30))
REFUSED_CHUNKS = [
    (ValueError, r"chunk has shape \(3, n\), but the first chunk has shape \(2, n\)", make((3, 5)), None),
    (ValueError, r"chunk has shape \(n,\)", make(5), None),
    (TypeError, "chunk has dtype float64, but the first chunk has dtype float32", make((2, 5), "f8"), None),
    (TypeError, "chunk has the unsupported dtype complex64", np.zeros((2, 5), "c8"), None),
    (TypeError, "chunk is a masked array", np.ma.array(X), None),
    (np.exceptions.AxisError, "0-dimensional", np.float32(1), None),
    (ValueError, "overlaps .* positions 0 to 9", X[:, :10], 0),
    (ValueError, "overlaps .* positions 9 to 9", X[:, :5], 9),
    (ValueError, "overlaps .* positions 20 to 20", X[:, :11], 10),
    (ValueError, "overlaps .* positions 22 to 23", X[:, :2], 22),
    (ValueError, "offset=-1", X, -1),
    (ValueError, "past 2\\*\\*63", X, 2**63 - 2),
    (TypeError, "offset must be an integer", X, 1.0),
]


@pytest.mark.parametrize(("error", "message", "chunk", "offset"), REFUSED_CHUNKS, ids=lambda _: "")
def test_a_refused_chunk_changes_nothing(error, message, chunk, offset):
    first, middle, last = cut(X, [10, 10])
    accumulator = fed([last, first], 25)
    with pytest.raises(error, match=message):
        accumulator.update(chunk, offset)
    accumulator.update(*middle)
    assert_same(accumulator.result(), stable_topk(X, 25))


@pytest.mark.parametrize(
    ("error", "message", "pieces", "options"),
    [
        (ValueError, "other has k=5, but this accumulator has k=4", [], {"k": 5}),
        (ValueError, "axis=0", [], {"axis": 0}),
        (ValueError, "largest=False", [], {"largest": False}),
        (ValueError, "nan='last'", [], {"nan": "last"}),
        (ValueError, "by='abs'", [], {"by": "abs"}),
        (ValueError, "overlaps .* positions 25 to 29", [(X[:, 10:20], 10), (X, 25)], {}),
        (ValueError, "other has shape", [(X[:1], 40)], {}),
        (TypeError, "other has dtype int8", [(X.astype("int8"), 40)], {}),
    ],
)
def test_a_refused_merge_changes_nothing(error, message, pieces, options):
    first, middle, last = cut(X, [10, 10])
    accumulator = fed([first, last], 4)
    with pytest.raises(error, match=message):
        accumulator.merge(fed(pieces, **{"k": 4} | options))
    accumulator.merge(fed([middle], 4))
    assert_same(accumulator.result(), stable_topk(X, 4))


def is_cut_short(action, calls):
    """Raises Ctrl-C's error as a Python function is entered, after that many others."""
    entered = itertools.count()

    def interrupt(frame, event, argument):
        if event == "call" and frame.f_code.co_name != "<genexpr>" and next(entered) == calls:
            raise KeyboardInterrupt

    sys.setprofile(interrupt)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


@pytest.mark.parametrize("merges", [False, True])
def test_a_call_that_ctrl_c_cut_short_can_be_repeated(merges):
    x = np.arange(8)
    pieces = cut(x, [2, 2, 2])
    other = fed(pieces[1::2], 9)
    for calls in itertools.count():
        accumulator = fed(pieces[::2] if merges else pieces[:3], 9)
        action = partial(accumulator.merge, other) if merges else partial(accumulator.update, x[6:])
        if not is_cut_short(action, calls):
            break
        action()
        assert_same(accumulator.result(), stable_topk(x, 8))
    assert calls > 0


def test_other_misuse_is_named():
    accumulator = pytopk.Accumulator(2)
    with pytest.raises(ValueError, match="no chunk"):
        accumulator.result()
    with pytest.raises(TypeError, match="other must be an Accumulator, not TopK"):
        accumulator.merge(pytopk.topk(X, 2))
    accumulator.update(X)
    with pytest.raises(ValueError, match="overlaps"):
        accumulator.merge(accumulator)
    with pytest.raises(TypeError, match="axis must be an integer, not None"):
        pytopk.Accumulator(2, None)
    with pytest.raises(ValueError, match="k=-1"):
        pytopk.Accumulator(-1)
    with pytest.raises(ValueError, match="nan must be"):
        pytopk.Accumulator(2, nan="first")


@among("torch", "jax", "torch-gpu", "cupy-gpu")
def test_a_chunk_of_another_library_or_device_is_refused(library):
    accumulator = fed([(X, 0)], 4)
    error, message = (ValueError, "is on cuda:0") if library.on_gpu else (TypeError, "belongs to")
    with pytest.raises(error, match=f"chunk {message}"):
        accumulator.update(library.from_numpy(X))
    assert_same(accumulator.result(), stable_topk(X, 4))


def test_a_chunk_that_needs_a_gradient_is_refused(torch):
    accumulator, chunk = pytopk.Accumulator(1), torch.tensor([1.0, 2.0], requires_grad=True)
    with pytest.raises(ValueError, match="chunk requires grad"):
        accumulator.update(chunk)
    with torch.no_grad():
        accumulator.update(chunk)
    assert accumulator.result().indices.tolist() == [1]


@among("jax")
def test_jax_gets_no_tracer_followed_and_no_index_narrowed(library):
    jax, accumulator = library.module, pytopk.Accumulator(1)
    with pytest.raises(ValueError, match="being traced"):
        jax.jit(accumulator.update)(X)
    accumulator.update(library.from_numpy(X[0, :1]), 2**31)
    with pytest.raises(ValueError, match="jax_enable_x64"):
        accumulator.result()
    with jax.enable_x64(True):
        assert accumulator.result().indices.tolist() == [2**31]
