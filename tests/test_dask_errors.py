"""What is refused of Dask's collections. No refusal reads a chunk."""

import re

import numpy as np
import pytest
from support import libraries
from support.data import make
from support.lazy import computed, da, dask, unreadable
from support.process import run_python

import pytopk

X = make((4, 10))


class Wrapper:
    """Like an xarray.DataArray: a Dask collection only while it holds one."""

    def __init__(self, array):
        self.array = array

    def __dask_graph__(self):
        return getattr(self.array, "dask", None)

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.array)


@pytest.mark.parametrize(
    "change",
    [
        *({"k": k} for k in (-1, 11, 2.0, True)),
        *({"axis": axis} for axis in (2, -3, 1.0)),
        *({name: "wrong"} for name in ("largest", "sorted", "nan", "by", "index_dtype", "device")),
        {"device": "cuda:99"},
        *({"lengths": lengths} for lengths in (np.ones(3, int), np.ones(4))),
        *({"ids": ids} for ids in (np.ones(3, int), np.ones(10), np.ones((1, 4, 10), int))),
        {"ids": np.ones(10, int), "index_dtype": "int32"},
        *({"x": x} for x in (X.astype(complex), np.array(1.0), np.ma.array(X))),
        {"x": np.array(1.0), "axis": None},
    ],
    ids=lambda change: ",".join(change),
)
def test_the_call_raises_as_for_any_array(change):
    arguments = {"x": X, "k": 2} | change
    with pytest.raises(Exception) as in_memory:
        pytopk.topk(**arguments)
    lazy = {name: unreadable(each, 3) for name, each in arguments.items() if isinstance(each, np.ndarray)}
    with pytest.raises(in_memory.type, match=re.escape(str(in_memory.value))):
        pytopk.topk(**arguments | lazy)


@pytest.mark.parametrize("option", [{"out": (X[:, :2], X[:, 2:4])}, {"stream": 0}, {"stream": "wrong"}])
def test_out_and_stream_are_refused(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} cannot be given for a Dask array"):
        pytopk.topk(unreadable(X, 3), 2, **option)


def test_array_expressions_are_refused():
    x = unreadable(X, 3)
    with dask.config.set({"array.query-planning": True}), pytest.raises(TypeError, match="query-planning"):
        pytopk.topk(x, 2)


def test_unknown_sizes_are_refused_where_they_matter():
    x = unreadable(X, 2)
    rows = x[x[:, 0] > 0]
    for axis in (0, None):
        with pytest.raises(ValueError, match=rf"along axis={axis} are unknown.*compute_chunk_sizes"):
            pytopk.topk(rows, 1, axis)
    for array, name, operand in [
        (rows, "lengths", [1]),
        (rows, "ids", np.ones((2, 10), int)),
        (x, "ids", rows.astype(int)),
    ]:
        with pytest.raises(ValueError, match=f"{name} cannot be matched to the chunks of x"):
            pytopk.topk(array, 1, **{name: operand})


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda chunk: chunk[:, :1], ValueError, "not what x.chunks says"),
        (lambda chunk: chunk.astype("int8"), TypeError, "x.dtype says float32"),
        (lambda chunk: chunk[: chunk.shape[1]], ValueError, r"has shape \(1, n\)"),
        (np.ma.array, TypeError, "masked"),
    ],
)
def test_chunks_that_belie_their_array_fail_their_task(change, error, message):
    result = pytopk.topk(da.from_array(X, (4, 3)).map_blocks(change, meta=X[:0, :0]), 2)
    with pytest.raises(error, match=message):
        computed(result)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("x", lambda x: pytopk.kthvalue(x, 1)),
        ("x", lambda x: pytopk.compat.torch.kthvalue(x, 1)),
        ("x", lambda x: pytopk.topk_mask(x, 1)),
        ("x", lambda x: pytopk.segmented_topk(x, [0, 2], 1)),
        ("x", lambda x: pytopk.explain(x, 1)),
        ("x", lambda x: pytopk.reference.topk(x, 1)),
        ("chunk", lambda x: pytopk.Accumulator(1).update(x)),
        ("grad_values", lambda x: pytopk.topk_grad(x, [0, 1, 2, 3], 9)),
        ("k", lambda x: pytopk.topk(x, x[0])),
        ("k", lambda x: pytopk.compat.numpy.top_k(X, x[0])),
        ("axis", lambda x: pytopk.topk(X, 1, x[0])),
        ("n", lambda x: pytopk.topk_grad([1.0], [0], x[0])),
        ("offset", lambda x: pytopk.Accumulator(1).update(X, x[0])),
    ],
)
def test_the_other_functions_refuse_a_dask_array(name, call):
    with pytest.raises(TypeError, match=f"^{name} is a lazy Dask collection"):
        call(unreadable(np.arange(4), 2))


@libraries.among("numpy", "torch", "jax", "cupy-gpu")
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("lengths", lambda x, lazy: pytopk.topk(x, 1, lengths=lazy)),
        ("ids", lambda x, lazy: pytopk.topk(x, 1, 0, ids=lazy[:, None])),
        ("k", lambda x, lazy: pytopk.topk(x, lazy[0])),
        ("k", lambda x, lazy: pytopk.topk_mask(x, lazy)),
        ("offsets", lambda x, lazy: pytopk.segmented_topk(x[0], lazy, 1)),
        ("indices", lambda x, lazy: pytopk.topk_grad(x[:, 0], lazy, 9)),
    ],
)
def test_a_dask_array_is_refused_beside_one_in_memory(library, name, call):
    with pytest.raises(TypeError, match=f"^{name} is a lazy Dask collection"):
        call(library.from_numpy(X), unreadable(np.arange(4), 2))


@pytest.mark.parametrize(
    "wrap",
    [Wrapper, dask.delayed, lambda x: [x, x], lambda x: [(np.arange(4), x)], lambda x: [x.min(), x.max()]],
    ids=["wrapper", "delayed", "list", "mixed", "scalars"],
)
def test_what_wraps_dask_is_refused(wrap):
    wrapped = wrap(unreadable(np.arange(4), 2))
    with pytest.raises(TypeError, match=r"^x is a lazy Dask collection"):
        pytopk.topk(wrapped, 1)
    with pytest.raises(TypeError, match=r"^lengths is a lazy Dask collection"):
        pytopk.topk(unreadable(X, 2), 1, lengths=wrapped)


def test_a_wrapper_of_memory_is_taken():
    assert pytopk.topk(Wrapper([1, 3, 2]), 1).indices.tolist() == [1]


def test_other_calls_do_not_import_dask():
    code = "import sys, pytopk; pytopk.topk([1, 2], 1); print('dask' in sys.modules)"
    assert run_python("-c", code).strip() == "False"
