"""An accumulator's pickle holds all of it, and every stored version opens."""

import copy
import pickle

import numpy as np
import pytest
from support.chunks import cut, fed
from support.data import DTYPES, make
from support.oracle import assert_same, stable_topk
from support.process import run_python

import pytopk

# Accumulator(2, 0, largest=False, nan="last") after the float16 chunks [[3], [nan]] at 0 and [[-0.0]] at 5.
VERSION_1 = (
    b"\x80\x04\x95\xc4\x00\x00\x00\x00\x00\x00\x00\x8c\x06pytopk\x8c\x0bAccumulator\x93)\x81}(\x8c\x07v"
    b"ersionK\x01\x8c\x07options}(\x8c\x01kK\x02\x8c\x04axisK\x00\x8c\x07largest\x89\x8c\x03nan\x8c\x04"
    b"last\x8c\x02byNu\x8c\x06ranges](K\x00K\x02\x86K\x05K\x06\x86e\x8c\x07library\x8c\x05numpy\x8c\x06"
    b"device\x8c\x03cpu\x8c\x05dtype\x8c\x07float16\x8c\x05parts]K\x02K\x01\x86C\x04\x00\x80\x00BC\x10"
    b"\x05\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x87aub."
)


def reloaded(accumulator):
    return pickle.loads(pickle.dumps(accumulator))


def test_version_1_opens():
    accumulator = pickle.loads(VERSION_1)
    assert_same(accumulator.result(), pytopk.TopK(np.array([[-0.0], [3]], "f2"), np.array([[5], [0]])))
    with pytest.raises(ValueError, match="overlaps"):
        accumulator.update(np.zeros((1, 1), "f2"), 1)
    accumulator.update(np.zeros((1, 1), "f2"))
    assert accumulator.result().indices.tolist() == [[5], [6]]


def test_a_later_version_is_refused():
    state = pytopk.Accumulator(1).__getstate__() | {"version": 2}
    with pytest.raises(pickle.UnpicklingError, match="version 2"):
        object.__new__(pytopk.Accumulator).__setstate__(state)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_work_goes_on_from_a_pickle(dtype):
    x, order = make((3, 9000, 2), dtype, "random_bits"), {"largest": False, "by": "abs"}
    accumulator = reloaded(pytopk.Accumulator(4000, -2, **order))
    for chunk, _ in cut(x, [0, 5000, 100, 10, 0], 1):
        accumulator.update(chunk)
        accumulator = reloaded(accumulator)
    assert_same(accumulator.result(), stable_topk(x, 4000, 1, **order))


@pytest.mark.parametrize("duplicate", [reloaded, copy.copy, copy.deepcopy])
def test_a_copy_keeps_its_library_and_device_and_goes_its_own_way(library, duplicate):
    x = make((2, 600), "bfloat16")
    first, second, third = cut(x, [200, 200])
    original = fed([first], 5, convert=library.from_numpy)
    twin = duplicate(original)
    assert_same(library.fetch(twin.result()), stable_topk(first[0], 5))
    twin.update(library.from_numpy(second[0]))
    twin.merge(duplicate(fed([third], 5, convert=library.from_numpy)))
    assert_same(library.fetch(twin.result()), stable_topk(x, 5))
    assert_same(library.fetch(original.result()), stable_topk(first[0], 5))


def test_a_pickle_from_a_gpu_opens_without_one():
    state = fed([([4, 7, 5], 0)], 2).__getstate__() | {"library": "cupy", "device": "cuda:0"}
    code = f"""
import numpy as np, pytopk
stored = object.__new__(pytopk.Accumulator)
stored.__setstate__({state!r})
try:
    stored.result()
except RuntimeError as error:
    print(str(error).split()[:3])
here = pytopk.Accumulator(2)
here.update(np.zeros(0, np.int64))
here.merge(stored)
print(here.result().indices)
"""
    lines = run_python("-c", code, CUDA_VISIBLE_DEVICES="").splitlines()
    assert lines == [str(["device='cuda:0'", "is", "unusable:"]), "[1 2]"]
