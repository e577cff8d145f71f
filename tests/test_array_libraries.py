"""Arrays come back in the library, and on the device, that they came from."""

import array
import contextlib

import numpy as np
import pytest
from support import cuda, libraries
from support.data import DTYPES, make
from support.layouts import LAYOUTS, poisoned
from support.libraries import Producer, among
from support.oracle import assert_same, stable_topk

import pytopk

HOST = libraries.load("numpy")
WITH_VIEWS = ("numpy", "torch", "torch-gpu", "cupy-gpu")


def test_every_type(library):
    is_jax = isinstance(library, libraries.Jax)
    with library.module.enable_x64(True) if is_jax else contextlib.nullcontext():
        for dtype in DTYPES:
            x = make((3, 1000), dtype, "random_bits")
            result = library.fetch(pytopk.topk(library.from_numpy(x), 20))
            assert_same(result, stable_topk(x, 20), dtype)
            assert result.indices.dtype == np.int64


def test_options(library):
    x = make((200_000, 2), kind="mostly_nan")
    source = library.from_numpy(x)
    for k, axis, order in [(50, 0, {"nan": "last"}), (9000, None, {"largest": False}), (1, -1, {})]:
        result = library.fetch(pytopk.topk(source, k, axis, **order))
        assert_same(result, stable_topk(x, k, axis, **order), f"k={k} axis={axis}")
        assert result.indices.dtype == library.index_dtype
    assert library.fetch(pytopk.topk(source, 1, index_dtype=np.int32)).indices.dtype == np.int32
    assert tuple(pytopk.topk(source, 0, axis=0).values.shape) == (0, 2)


def test_k_may_be_an_array_of_rank_0(library):
    x = make(100)
    k = library.from_numpy(np.array([7], np.int32)).reshape(())
    assert_same(library.fetch(pytopk.topk(library.from_numpy(x), k)), stable_topk(x, 7))


@among(*WITH_VIEWS)
def test_views(library):
    x = make((40, 3000))
    source = library.from_numpy(x)
    for view in (lambda a: a.T, lambda a: a[3:, 1:-2], lambda a: a[::2, ::3], lambda a: a[:, None, 5]):
        for axis in (0, None):
            assert_same(library.fetch(pytopk.topk(view(source), 9, axis)), stable_topk(view(x), 9, axis))


@among(*WITH_VIEWS)
def test_strided_out(library):
    x = make((6, 500))
    whole = pytopk.TopK(*(library.from_numpy(poisoned((4, 6), dtype)) for dtype in ("float32", "int64")))
    out = whole.values.T, whole.indices.T
    result = pytopk.topk(library.from_numpy(x), 4, out=out)
    assert result.values is out[0]
    assert result.indices is out[1]
    assert_same([part.T for part in library.fetch(whole)], stable_topk(x, 4))


@pytest.mark.parametrize(
    "target", ["cpu", "auto", *(pytest.param(name, marks=pytest.mark.gpu) for name in ("cuda", "cuda:0"))]
)
@among(*WITH_VIEWS)
def test_results_return_from_another_device(library, target):
    x = make((5, 30_000))
    result = pytopk.topk(library.from_numpy(x)[:, ::2], 40, device=target)
    assert_same(library.fetch(result), stable_topk(x[:, ::2], 40))


@pytest.mark.gpu
@pytest.mark.parametrize("layout", LAYOUTS)
def test_numpy_arrays_run_on_the_gpu(layout):
    x = LAYOUTS[layout](make((7, 5000)))
    assert pytopk.explain(x, 5, device="cuda").device == "cuda:0"
    for axis in (0, 1, None):
        assert_same(HOST.fetch(pytopk.topk(x, 5, axis, device="cuda")), stable_topk(x, 5, axis))


@among("torch", "torch-gpu")
def test_torch_out_gets_a_new_version(library):
    x = library.from_numpy(make(100))
    out = pytopk.topk(x, 5)
    before = [part._version for part in out]
    pytopk.topk(x, 5, out=out)
    assert all(part._version > version for part, version in zip(out, before, strict=True))


@among("torch", "torch-gpu")
def test_torch_lazy_negation_is_honoured(library):
    x = make(100)
    negated = library.module._neg_view(library.from_numpy(x))
    assert_same(library.fetch(pytopk.topk(negated, 5)), stable_topk(-x, 5))


@among("jax", "jax-gpu")
def test_jax_agrees_eager_and_traced(library):
    for x, k in [(np.array([1, 2, 3, np.nan], np.float32), 3), (make((2, 2**20)), 100)]:
        for function in (pytopk.topk, library.module.jit(pytopk.topk, static_argnums=1)):
            assert_same(library.fetch(function(library.from_numpy(x), k)), stable_topk(x, k))


@pytest.mark.parametrize(
    "x", [[3, 9, 4], (3.0, 9.0, 4.0), array.array("h", [3, 9, 4]), memoryview(b"\3\11\4")], ids=type
)
def test_other_host_inputs_give_numpy_arrays(x):
    assert_same(HOST.fetch(pytopk.topk(x, 2)), stable_topk(np.asarray(x), 2))


class OldProducer(Producer):
    """Predates DLPack 1.0."""

    def __dlpack__(self, stream=None):
        return self._inner.__dlpack__(stream=stream)


@pytest.mark.parametrize("producer", [Producer, OldProducer])
def test_bare_host_producers_give_numpy_arrays(producer):
    x = make((4, 100))[:, ::-2]
    assert_same(HOST.fetch(pytopk.topk(producer(x), 5)), stable_topk(x, 5))


@among("torch-gpu", "cupy-gpu")
@pytest.mark.parametrize("protocol", ["interface", "dlpack", "old_dlpack"])
def test_bare_gpu_producers_give_dlpack_arrays(library, protocol):
    x = make((4, 9000))[:, ::-2]
    source = cuda.Mirror(x).export(
        protocol=cuda.InterfaceArray if protocol == "interface" else cuda.DLPackArray
    )
    result = pytopk.topk(OldProducer(source) if protocol == "old_dlpack" else source, 30)
    imported = pytopk.TopK(*map(library.module.from_dlpack, result))
    del result  # the imported arrays must keep the memory alive
    pytopk.topk(source, 30, largest=False)
    assert_same(library.fetch(imported), stable_topk(x, 30))
