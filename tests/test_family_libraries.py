"""The selection family through each array library, and on another device than its arrays'."""

import numpy as np
import pytest
from support import libraries
from support.calls import CALLS, assert_equal_parts, each_of
from support.data import make
from support.layouts import poisoned
from support.libraries import among

import pytopk

HOST = libraries.load("numpy")


@each_of(CALLS)
def test_results_come_in_the_library_of_x(library, call):
    for n in (9, 30_000):
        inputs = call.inputs(n)
        assert_equal_parts(library, call.function(*map(library.from_numpy, inputs)), call.function(*inputs))


@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_every_input_travels_to_another_device(library, target):
    x, lengths, ids = CALLS["ids"].inputs(500)
    _, ks = CALLS["kthvalue_each"].inputs(500)
    flat, offsets = CALLS["segments"].inputs(500)

    def results(place, **device):
        yield pytopk.topk(place(x), 5, lengths=place(lengths.repeat(2))[::2], ids=place(ids), **device)
        yield pytopk.topk(place(x)[:, :0], 2, lengths=place(lengths), ids=place(ids)[:0], **device)
        yield pytopk.kthvalue(place(x), place(ks), **device)
        yield pytopk.kthvalue(place(flat), 7, **device)
        yield pytopk.topk_mask(place(x), ks.tolist(), lengths=place(lengths), **device)
        yield pytopk.segmented_topk(place(flat), place(offsets), 4, **device)

    for result, expected in zip(results(library.from_numpy, device=target), results(np.array), strict=True):
        assert_equal_parts(library, result, expected)


@pytest.mark.parametrize("form", [list, tuple, lambda ks: np.array(ks[::-1], ">u2")[::-1]])
def test_an_array_of_k_may_stay_on_the_host(library, form):
    x, ks = make((3, 100)), [100, 1, 40]
    for function in (pytopk.kthvalue, pytopk.topk_mask):
        assert_equal_parts(library, function(library.from_numpy(x), form(ks)), function(x, np.array(ks)))
        with pytest.raises(ValueError, match="k=101"):
            function(library.from_numpy(x), form([1, 101, 1]))


def test_k_may_be_of_another_library(library):
    x, ks = CALLS["kthvalue_each"].inputs()
    if library.on_gpu:
        with pytest.raises(ValueError, match=r"k is on cuda:0.*cpu"):
            pytopk.kthvalue(x, library.from_numpy(ks))
    else:
        assert_equal_parts(HOST, pytopk.kthvalue(x, library.from_numpy(ks)), pytopk.kthvalue(x, ks))
    scalar = library.from_numpy(ks)[0]
    assert_equal_parts(HOST, pytopk.topk_mask(x, scalar), pytopk.topk_mask(x, int(ks[0])))


@among("torch-gpu")
def test_gpu_libraries_mix(library):
    cupy = libraries.load("cupy-gpu")
    call = CALLS["ids"]
    x, *others = call.inputs()
    for own, other in [(library, cupy), (cupy, library)]:
        result = call.function(own.from_numpy(x), *map(other.from_numpy, others))
        assert_equal_parts(own, result, call.function(x, *others))


@among("numpy", "torch", "torch-gpu", "cupy-gpu")
@pytest.mark.parametrize(
    ("ids_type", "out_type"), [("int16", "int16"), ("uint8", "int32"), ("int32", "int64")]
)
def test_ids_are_written_to_a_strided_out(library, ids_type, out_type):
    x, lengths, _ = CALLS["ids"].inputs()
    ids = np.arange(109, 100, -1).astype(ids_type)
    out = tuple(library.from_numpy(poisoned((3, 4), dtype)).T for dtype in ("float32", out_type))
    pytopk.topk(
        library.from_numpy(x), 3, lengths=library.from_numpy(lengths), ids=library.from_numpy(ids), out=out
    )
    values, positions = pytopk.topk(x, 3, lengths=lengths)
    labels = np.where(positions < 0, -1, 109 - positions).astype(out_type)
    assert_equal_parts(library, pytopk.TopK(*out), pytopk.TopK(values, labels))


def test_explain_counts_the_positions_that_ids_need(library):
    x, ids = map(library.from_numpy, CALLS["ids_flat"].inputs(1000))
    plain, labelled = pytopk.explain(x, 100), pytopk.explain(x, 100, ids=ids)
    assert labelled.scratch_bytes >= plain.scratch_bytes + 4 * 100 * 4
    assert labelled.launches == plain.launches + library.on_gpu


def test_an_empty_list_counts_as_integers():
    assert pytopk.topk_grad([], [], 2).tolist() == [0, 0]


def test_the_greatest_rank():
    x = make((2, 3)).reshape((1,) * 62 + (2, 3))
    best = x.argmax(-1).ravel()
    assert pytopk.topk(x, 1, ids=[4, 5, 6]).indices.ravel().tolist() == (best + 4).tolist()
    assert pytopk.topk_mask(x, 1).argmax(-1).ravel().tolist() == best.tolist()
