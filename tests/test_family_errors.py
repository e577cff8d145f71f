"""Bad arguments of the selection family get the contract's errors."""

import numpy as np
import pytest
from numpy.exceptions import AxisError
from support.data import make
from support.devices import CPU, GPU
from support.layouts import poisoned

import pytopk
from pytopk import kthvalue, segmented_topk, topk, topk_grad, topk_mask

X, FLAT = make((4, 10)), make(10)
GRADS, INDICES = make((4, 2)), np.tile([3, 0], (4, 1))
GOOD = {
    topk: {"x": X, "k": 2},
    kthvalue: {"x": X, "k": 2},
    topk_mask: {"x": X, "k": 2},
    segmented_topk: {"x": FLAT, "offsets": np.array([0, 4, 10]), "k": 2},
    topk_grad: {"grad_values": GRADS, "indices": INDICES, "n": 10},
}


def ints(*shape, dtype="int64"):
    return np.ones(shape, dtype)


def assert_refused(device, function, changes, error, pattern):
    arguments = GOOD[function] | changes
    names = [name for name, value in arguments.items() if isinstance(value, np.ndarray)]
    with device.holding(*(arguments[name] for name in names)) as placed, pytest.raises(error, match=pattern):
        function(**arguments | dict(zip(names, placed, strict=True)))


@pytest.mark.parametrize(
    ("function", "changes", "error", "pattern"),
    [
        (topk, {"by": "square"}, ValueError, "by.*square"),
        (topk, {"lengths": ints(3)}, ValueError, r"lengths.*\(3,\).*\(4,\)"),
        (topk, {"lengths": ints(4, 1)}, ValueError, r"lengths.*\(4, 1\)"),
        (topk, {"lengths": ints(4), "axis": None}, ValueError, r"lengths.*\(4,\).*\(\)"),
        (topk, {"lengths": ints(4, dtype="float32")}, TypeError, "lengths.*float32"),
        (topk, {"lengths": ints(4, dtype=bool)}, TypeError, "lengths.*bool"),
        (topk, {"lengths": ints(4, dtype="complex64")}, TypeError, "lengths.*complex64"),
        (topk, {"lengths": ints(4), "k": -1}, ValueError, "k=-1"),
        (topk, {"lengths": ints(4), "k": 2**63}, ValueError, f"k={2**63}"),
        (topk, {"ids": ints(4)}, ValueError, r"ids.*\(4,\).*\(4, 10\)"),
        (topk, {"ids": ints(1, 4, 10)}, ValueError, r"ids.*\(1, 4, 10\)"),
        (topk, {"ids": ints(10, dtype="float64")}, TypeError, "ids.*float64"),
        (topk, {"ids": ints(10), "index_dtype": "int32"}, ValueError, "index_dtype=int32.*int64"),
        (topk, {"ids": ints(10, dtype="uint32"), "index_dtype": "int32"}, ValueError, "int32.*uint32"),
        (kthvalue, {"k": 0}, ValueError, "k=0"),
        (kthvalue, {"k": 11}, ValueError, "k=11"),
        (kthvalue, {"k": 2.0}, TypeError, r"k.*2\.0"),
        (kthvalue, {"k": "2"}, TypeError, r"\bk\b"),
        (kthvalue, {"k": ints(3)}, ValueError, r"k.*\(3,\)"),
        (kthvalue, {"k": ints(4, dtype="float32")}, TypeError, "k.*float32"),
        (kthvalue, {"x": X[:, :0], "k": ints(4)}, ValueError, "no k-th item"),
        (kthvalue, {"x": X[:, :0], "k": 1}, ValueError, "no k-th item"),
        (kthvalue, {"keepdims": "yes"}, ValueError, "keepdims.*yes"),
        (kthvalue, {"axis": 2}, AxisError, "axis 2"),
        (kthvalue, {"x": np.array(1.0), "k": 1}, AxisError, "0-dimensional"),
        (topk_mask, {"k": -1}, ValueError, "k=-1"),
        (topk_mask, {"k": 11}, ValueError, "k=11"),
        (topk_mask, {"k": ints(10)}, ValueError, r"k.*\(10,\)"),
        (topk_mask, {"lengths": ints(10)}, ValueError, r"lengths.*\(10,\)"),
        (segmented_topk, {"x": X}, ValueError, r"x.*\(4, 10\).*flat"),
        (segmented_topk, {"offsets": ints(2, 2)}, ValueError, r"offsets.*\(2, 2\)"),
        (segmented_topk, {"offsets": ints(1)[:0]}, ValueError, r"offsets.*\(0,\)"),
        (segmented_topk, {"offsets": ints(3, dtype="float32")}, TypeError, "offsets.*float32"),
        (segmented_topk, {"offsets": None}, TypeError, "offsets"),
        (segmented_topk, {"k": -1}, ValueError, "k=-1"),
        (segmented_topk, {"ids": ints(3)}, ValueError, r"ids.*\(3,\)"),
        (topk_grad, {"indices": ints(4, 3)}, ValueError, r"indices.*\(4, 3\).*\(4, 2\)"),
        (topk_grad, {"indices": GRADS}, TypeError, "indices.*float32"),
        (topk_grad, {"indices": None}, TypeError, "indices"),
        (topk_grad, {"grad_values": ints(4, 2, dtype="complex64")}, TypeError, "grad_values.*complex64"),
        (topk_grad, {"n": -1}, ValueError, "n=-1"),
        (topk_grad, {"n": 10.0}, TypeError, r"n.*10\.0"),
        (topk_grad, {"axis": None}, ValueError, "grad_values.*flat"),
        (topk_grad, {"axis": -3}, AxisError, "axis -3"),
    ],
    ids=lambda value: getattr(value, "__name__", "+".join(value) if isinstance(value, dict) else ""),
)
def test_a_bad_argument_is_named(device, function, changes, error, pattern):
    assert_refused(device, function, changes, error, pattern)


@pytest.mark.parametrize(
    ("function", "name", "values", "pattern"),
    [
        (kthvalue, "k", [1, 0, 1, 1], "k=0"),
        (kthvalue, "k", [1, 1, 1, 11], "k=11"),
        (topk_mask, "k", [0, -1, 0, 0], "k=-1"),
        (topk_mask, "k", np.array([0, 0, 2**64 - 1, 0], ">u8"), f"k={2**64 - 1}"),
        (segmented_topk, "offsets", [0, 5, 4, 10], "offsets runs backwards to 4"),
        (segmented_topk, "offsets", [-1, 5], "offsets holds -1"),
        (segmented_topk, "offsets", np.array([0, 99, 11], "u1")[::2], "offsets holds 11"),
        (segmented_topk, "offsets", np.array([0, 5, 4], "i4"), "offsets runs backwards to 4"),
        (kthvalue, "k", [1, -(2**63), 1, 1], f"k={-(2**63)}"),
        (topk_grad, "indices", np.array([[0, -2]] * 4, "i4"), "indices holds -2"),
        (topk_grad, "indices", [[0, 2**63 - 1]] * 4, f"indices holds {2**63 - 1}"),
        (topk_grad, "indices", [[0, 1]] * 3 + [[1, 10]], "indices holds 10"),
        (topk_grad, "indices", [[0, -2]] * 4, "indices holds -2"),
    ],
)
def test_integers_out_of_range_raise_on_the_host(function, name, values, pattern):
    assert_refused(CPU, function, {name: values}, ValueError, pattern)


@pytest.mark.parametrize("name", ["lengths", "ids"])
def test_out_may_not_overlap_any_input(device, name):
    indices = ints(4, 2)
    integers = indices[:, 0] if name == "lengths" else indices[:, :1]
    with (
        device.holding(X, poisoned((4, 2), "float32"), indices, integers) as (x, *out, given),
        pytest.raises(ValueError, match=rf"out\[1\] overlaps {name}"),
    ):
        topk(x, 2, out=out, **{name: given})


def test_out_must_hold_the_ids():
    out = poisoned((4, 2), "float32"), ints(4, 2, dtype="int32")
    with pytest.raises(ValueError, match=r"int32.*int64"):
        topk(X, 2, ids=ints(10), out=out)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["lengths", "ids"])
def test_integers_must_lie_with_x(name):
    host = ints(4) if name == "lengths" else ints(10)
    with GPU.holding(X, host) as (x, placed):
        with pytest.raises(ValueError, match=f"{name} is on cpu.*cuda:0"):
            topk(x, 2, **{name: host})
        with pytest.raises(ValueError, match=f"{name} is on cuda:0.*cpu"):
            pytopk.explain(X, 2, **{name: placed})


def test_a_result_too_large_for_memory_leaves_the_library_usable():
    with pytest.raises((MemoryError, ValueError)):
        topk(X, 2**60, lengths=ints(4))
    assert topk(X, 2, lengths=ints(4)).indices.tolist() == [[0, -1]] * 4
