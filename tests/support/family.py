"""Checks each function of the selection family against the oracle, on every route of a device."""

import numpy as np

import pytopk
from support.devices import KTH_ROUTES, RAGGED_ROUTES, ROUTES
from support.oracle import Ranking, scattered, stable_segmented_topk


def _with_index_type(expected, options):
    if options.get("ids") is not None:
        return expected
    return expected._replace(indices=expected.indices.astype(options.get("index_dtype", "int64")))


class Rows:
    """An array under one ordering. It is sorted once, for any number of checks."""

    def __init__(self, device, x, axis=-1, *, lengths=None, largest=True, routes=None, **order):
        self._device, self._routes = device, routes
        self._ranking = Ranking(x, axis, lengths, largest=largest, **order)
        self._arguments = {"x": x, "axis": axis, "largest": largest, **order}
        if lengths is not None:
            self._arguments["lengths"] = lengths
            self._routes = routes or RAGGED_ROUTES

    def _check(self, function, expected, routes, **arguments):
        __tracebackhide__ = True
        self._device.check_call(function, expected, self._routes or routes, **self._arguments, **arguments)

    def check_topk(self, k, **options):
        expected = _with_index_type(self._ranking.topk(k, options.get("ids")), options)
        self._check(pytopk.topk, expected, ROUTES, k=k, **options)

    def check_kthvalue(self, k, **options):
        expected = _with_index_type(self._ranking.kthvalue(k), options)
        if options.get("keepdims"):
            expected = pytopk.TopK(*(np.expand_dims(part, self._arguments["axis"]) for part in expected))
        self._check(pytopk.kthvalue, expected, KTH_ROUTES, k=k, **options)

    def check_mask(self, k):
        self._check(pytopk.topk_mask, self._ranking.mask(k), KTH_ROUTES, k=k)

    def check_kth_and_mask(self, *ks):
        for k in ks:
            self.check_kthvalue(k)
            self.check_mask(k)

    def check_topk_and_mask(self, *ks):
        for k in ks:
            self.check_topk(k)
            self.check_mask(k)


def check_segments(device, x, offsets, k, **options):
    for_oracle = {name: each for name, each in options.items() if name not in ("sorted", "index_dtype")}
    expected = _with_index_type(stable_segmented_topk(x, offsets, k, **for_oracle), options)
    device.check_call(pytopk.segmented_topk, expected, RAGGED_ROUTES, x=x, offsets=offsets, k=k, **options)


def check_grad(device, values, indices, n, axis=-1):
    expected = scattered(values, indices, n, axis)
    device.check_call(pytopk.topk_grad, expected, [{}], grad_values=values, indices=indices, n=n, axis=axis)


def integers(shape, least, most, seed=0):
    """Uniform between the two, and with both among them if there is room."""
    drawn = np.random.default_rng(seed).integers(least, most + 1, shape)
    if drawn.size > 2:
        drawn.flat[1:3] = least, most
    return drawn


def spread(count, most, seed=0):
    """Log-uniform from 0 to `most`, which the last one is."""
    drawn = ((most + 1) ** np.random.default_rng(seed).random(count)).astype(np.int64) - 1
    drawn[-1] = most
    return drawn


def offsets_of(lengths, start=0):
    return np.cumsum([start, *lengths])


def distinct_positions(shape, n, axis=-1, seed=0):
    """Indices of this shape, distinct along the axis."""
    rows = np.moveaxis(np.empty(shape, np.int64), axis, -1)
    rng = np.random.default_rng(seed)
    for row in np.ndindex(rows.shape[:-1]):
        rows[row] = rng.choice(n, rows.shape[-1], replace=False)
    return np.moveaxis(rows, -1, axis)
