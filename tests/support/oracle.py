"""The contract in terms of NumPy's stable sort, and bit-for-bit comparison."""

import numpy as np

from pytopk import TopK
from support.data import BFLOAT16, bits


def _is_float(dtype):
    return dtype.kind == "f" or dtype == BFLOAT16


def _stable_order(rows, largest=True, nan="largest", by=None):
    is_float = _is_float(rows.dtype)
    if is_float:
        with np.errstate(invalid="ignore"):  # signalling NaNs
            rows = rows.astype(np.float64)
    if by == "abs":
        # The most negative integer is its own negative, and as an unsigned one its magnitude.
        rows = abs(rows) if is_float else bits(abs(rows))
    if not largest:
        return np.argsort(rows, kind="stable")  # NumPy sorts NaN last, as both rules do here
    if is_float and nan == "last":
        return np.argsort(-rows, kind="stable")
    # Negation fails for integers. Reversing before and after keeps ties in index order.
    return rows.shape[-1] - 1 - np.argsort(rows[..., ::-1], kind="stable")[..., ::-1]


def _take(x, indices, axis):
    return np.take_along_axis(bits(x), indices, axis).view(x.dtype)


def selection(x, indices, axis=-1):
    """The result that has these indices."""
    return TopK(_take(x, indices, axis), indices)


def _padding(dtype, largest=True, nan=None, by=None):
    """The value that beats no number."""
    if _is_float(dtype):
        least, greatest = -np.inf, np.inf
    else:
        least, greatest = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if by == "abs":
        least, greatest = 0, least if dtype.kind == "i" else greatest
    return np.array(least if largest else greatest, dtype)


def _taken_or(filler, rows, positions):
    """Position -1 takes the filler."""
    fillers = np.broadcast_to(bits(filler), (*rows.shape[:-1], 1))
    extended = np.concatenate([bits(rows), fillers], -1)
    return np.take_along_axis(extended, positions, -1).view(rows.dtype)


def _padded_selection(rows, positions, ids, order):
    labels = positions
    if ids is not None:
        native = ids.dtype.newbyteorder("=")
        labels = _taken_or(np.array(-1).astype(native), ids.astype(native), positions)
    return _taken_or(_padding(rows.dtype, **order), rows, positions), labels


def _clamped(integers, least, most):
    integers = np.asarray(integers)
    beyond = integers > most  # before a cast could wrap them
    return np.maximum(np.where(beyond, most, integers.astype(np.int64)), least)


class Ranking:
    """One stable sort of x, and each function's answer from it. Lengths and ks are clamped."""

    def __init__(self, x, axis=-1, lengths=None, **order):
        self._shape, self._axis, self._order = x.shape, axis, order
        self._rows = self._as_rows(x)
        self._n = self._rows.shape[-1]
        self._ranked = _stable_order(self._rows, **order)
        self._lengths = _clamped(self._n if lengths is None else lengths, 0, self._n)[..., None]
        if lengths is not None:
            absent_last = np.argsort(self._ranked >= self._lengths, kind="stable")
            self._ranked = np.take_along_axis(self._ranked, absent_last, -1)

    def _as_rows(self, x):
        return x.reshape(-1) if self._axis is None else np.moveaxis(x, self._axis, -1)

    def _along_axis(self, rows):
        return np.moveaxis(rows, -1, self._axis or 0)

    def topk(self, k, ids=None):
        positions = np.full((*self._rows.shape[:-1], k), -1)
        positions[..., : self._n] = self._ranked[..., :k]
        positions = np.where(np.arange(k) < self._lengths, positions, -1)
        ids = None if ids is None else self._as_rows(np.broadcast_to(ids, self._shape))
        return TopK(*map(self._along_axis, _padded_selection(self._rows, positions, ids, self._order)))

    def kthvalue(self, k):
        ranks = np.broadcast_to(_clamped(k, 1, self._n) - 1, self._rows.shape[:-1])[..., None]
        result = selection(self._rows, np.take_along_axis(self._ranked, ranks, -1))
        return TopK(*(part[..., 0] for part in result))

    def mask(self, k):
        mask = np.empty(self._rows.shape, bool)
        winners = np.minimum(_clamped(k, 0, self._n)[..., None], self._lengths)
        np.put_along_axis(mask, self._ranked, np.arange(self._n) < winners, -1)
        return self._along_axis(mask).reshape(self._shape)


def stable_topk(x, k, axis=-1, **order):
    return Ranking(x, axis, **order).topk(k)


def stable_segmented_topk(x, offsets, k, ids=None, **order):
    """Offsets are clamped, so segments may overlap."""
    offsets = _clamped(offsets, 0, x.size)
    lengths = np.maximum(np.diff(offsets), 0)
    segments = np.repeat(np.arange(lengths.size), lengths)
    ranks = np.arange(segments.size) - (lengths.cumsum() - lengths)[segments]
    members = offsets[segments] + ranks
    ranked = _stable_order(x[members], **order)
    ranked = members[ranked[np.argsort(segments[ranked], kind="stable")]]
    positions = np.full((lengths.size, k), -1)
    wins = ranks < k
    positions[segments[wins], ranks[wins]] = ranked[wins]
    parts = _padded_selection(x, positions.reshape(-1), ids, order)
    return TopK(*(part.reshape(positions.shape) for part in parts))


def scattered(values, indices, n, axis=-1):
    """The answer of topk_grad, which skips every index out of range."""
    rows, places = np.moveaxis(bits(values), axis, -1), np.moveaxis(_clamped(indices, -1, n), axis, -1)
    with_a_bin = np.zeros((*rows.shape[:-1], n + 1), rows.dtype)
    np.put_along_axis(with_a_bin, places, rows, -1)
    return np.moveaxis(with_a_bin[..., :n], -1, axis).view(values.dtype)


def _in_index_order(result, axis):
    # The greatest unsigned id is also the padding's, so indices alone may tie.
    order = np.lexsort((bits(result[0]), result[1]), axis)
    return [_take(part, order, axis) for part in result]


def _difference(name, got, want, spec):
    wrong = got != want
    if not wrong.any():
        return None
    at = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
    return f"{name}{list(at)} is {got[at]:{spec}}, not {want[at]:{spec}} ({wrong.sum()} differ)"


def array_mismatch(result, expected):
    """Describes the first difference between two arrays on the host, if there is one."""
    if (result.dtype, result.shape) != (expected.dtype, expected.shape):
        return f"type and shape are {result.dtype} {result.shape}, not {expected.dtype} {expected.shape}"
    return _difference("result", bits(result), bits(expected), "#x")


def mismatch(result, expected, axis=-1, sorted=True):
    """Describes the first difference between two results on the host, if there is one."""
    values, indices = result
    found = (values.dtype, values.shape, indices.shape)
    wanted = (expected.values.dtype, expected.values.shape, expected.indices.shape)
    if found != wanted:
        return f"type and shapes are {found}, not {wanted}"
    if not sorted:
        if (indices[expected.indices == -1] != -1).any():
            return "the padding does not come last"
        result, expected = (_in_index_order(each, axis or 0) for each in (result, expected))
    return _difference("indices", result[1], expected[1], "d") or _difference(
        "values", bits(result[0]), bits(expected[0]), "#x"
    )


def assert_same(result, expected, case=""):
    __tracebackhide__ = True
    if problem := mismatch(result, expected):
        raise AssertionError(f"{case} {problem}")
