"""A call of each form that the selection family takes, for the tests of array libraries and frameworks.

Their answers on NumPy arrays are the expected ones; the differential tests vouch for those.
"""

from typing import NamedTuple

import numpy as np
import pytest

import pytopk
from support.data import make

ROWS = 4


def _operands(n, seed, dtype, kind):
    rng = np.random.default_rng(seed)
    lengths = rng.permutation([0, 2, rng.integers(3, n), n + 1])
    indices = np.stack([rng.permutation(n + 3)[:n] - 1 for _ in range(ROWS)])
    integers = {
        "lengths": lengths,
        "ks": rng.integers(1, n + 1, ROWS),
        "ids": rng.integers(0, 10**6, n),
        "offsets": np.cumsum([1, *np.minimum(lengths, n - 1)]),
        "flat_ids": rng.integers(0, 10**6, ROWS * n),
        "indices": indices,
    }
    x = make((ROWS, n), dtype, kind, seed)
    return {"x": x, "flat": x.reshape(-1), **{name: each.astype(np.int32) for name, each in integers.items()}}


class Call(NamedTuple):
    function: object
    operands: str

    def inputs(self, n=9, seed=0, dtype="float32", kind="normal"):
        """NumPy arrays for rows of n items. The first holds the items, and the others integers."""
        operands = _operands(n, seed, dtype, kind)
        return [operands[name] for name in self.operands.split()]


DIFFERENTIABLE = {
    "topk": Call(lambda x: pytopk.topk(x, 3), "x"),
    "topk_outer": Call(lambda x: pytopk.topk(x, 2, 0, largest=False, index_dtype="int32"), "x"),
    "topk_flat": Call(lambda x: pytopk.topk(x.T, 5, None, by="abs", nan="last"), "x"),
    "topk_none": Call(lambda x: pytopk.topk(x, 0), "x"),
    "topk_share": Call(lambda x: pytopk.topk(x, x.shape[-1] // 2), "x"),
    "lengths": Call(lambda x, lengths: pytopk.topk(x, 3, lengths=lengths), "x lengths"),
    "ids": Call(lambda x, lengths, ids: pytopk.topk(x, 11, lengths=lengths, ids=ids), "x lengths ids"),
    "ids_flat": Call(lambda x, ids: pytopk.topk(x, 6, None, ids=ids), "x ids"),
    "kthvalue": Call(lambda x: pytopk.kthvalue(x, 3, 0), "x"),
    "kthvalue_each": Call(lambda x, ks: pytopk.kthvalue(x, ks, largest=True, keepdims=True), "x ks"),
    "kthvalue_flat": Call(lambda x: pytopk.kthvalue(x, 7, None, by="abs", keepdims=True), "x"),
    "segments": Call(lambda x, offsets: pytopk.segmented_topk(x, offsets, 3), "flat offsets"),
    "segment_ids": Call(
        lambda x, offsets, ids: pytopk.segmented_topk(x, offsets, 3, ids=ids), "flat offsets flat_ids"
    ),
    "grad": Call(lambda x, indices: pytopk.topk_grad(x, indices, x.shape[-1] + 2), "x indices"),
}
CALLS = {
    **DIFFERENTIABLE,
    "mask": Call(lambda x: pytopk.topk_mask(x, 2, 0), "x"),
    "mask_none": Call(lambda x: pytopk.topk_mask(x, 0), "x"),
    "mask_flat": Call(lambda x: pytopk.topk_mask(x.T, 7, None, largest=False), "x"),
    "mask_each": Call(lambda x, ks, lengths: pytopk.topk_mask(x, ks, lengths=lengths), "x ks lengths"),
}


def each_of(calls):
    return pytest.mark.parametrize("call", calls.values(), ids=calls)


def parts(result):
    return tuple(result) if isinstance(result, tuple) else (result,)


def assert_equal_parts(library, result, expected):
    """Compares a result in a library's arrays with one in NumPy's."""
    __tracebackhide__ = True
    assert type(result) is pytopk.TopK or not isinstance(expected, tuple)
    for part, wanted in zip(parts(result), parts(expected), strict=True):
        assert library.owns(part), type(part)
        found = library.to_numpy(part.reshape(-1)).reshape(tuple(part.shape))
        if wanted.dtype == np.int64:
            wanted = wanted.astype(library.index_dtype)
        np.testing.assert_array_equal(found, wanted, strict=True)


def stacked(call, batch, mapped):
    """Inputs for vmap, with `batch` as the last axis of those that are mapped, and the expected result."""
    samples = [
        [
            own if is_mapped else shared
            for own, shared, is_mapped in zip(call.inputs(seed=seed), call.inputs(), mapped, strict=True)
        ]
        for seed in range(batch)
    ]
    inputs = [
        np.stack(column, -1) if is_mapped else column[0]
        for column, is_mapped in zip(zip(*samples, strict=True), mapped, strict=True)
    ]
    expected = [
        np.stack(part) for part in zip(*(parts(call.function(*each)) for each in samples), strict=True)
    ]
    return inputs, pytopk.TopK(*expected) if len(expected) == 2 else expected[0]


def ways_to_map(call):
    """All the inputs, and each alone."""
    count = len(call.operands.split())
    return {(True,) * count, *(tuple(each == alone for each in range(count)) for alone in range(count))}


def finite_values(call, where):
    """The call's values as a function that is smooth, since padding is infinite. `where` is the library's."""

    def values(*inputs):
        result = parts(call.function(*inputs))[0]
        return where(abs(result) < np.inf, result, 0)

    return values


def jacobian(call, x, *others):
    """Of the finite values. Each is an item of x or a constant, so a small step gives it exactly."""
    values = finite_values(call, np.where)
    x = x.astype(np.float64)
    steps = np.eye(x.size).reshape(x.size, *x.shape) * 2.0**-30
    columns = [np.rint((values(x + step, *others) - values(x, *others)) * 2.0**30) for step in steps]
    return np.stack(columns, -1).reshape(*columns[0].shape, *x.shape)
