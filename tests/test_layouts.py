"""Axes, strides, alignment and byte order. On the GPU the data lies exactly as it does on the host."""

import numpy as np
import pytest
from support.data import each_size, make
from support.layouts import LAYOUTS, WRITABLE_LAYOUTS, is_poison, poisoned, shifted
from support.oracle import assert_same, stable_topk

import pytopk


@pytest.mark.parametrize("layout", LAYOUTS)
@each_size
def test_input_layouts(device, dtype, layout):
    x = LAYOUTS[layout](make((19, 5, 301), dtype, "random_bits"))
    for axis, k in [(0, 7), (-2, 5), (2, 16), (None, 100)]:
        device.check(x, k, axis)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_long_rows_in_each_layout(device, layout):
    device.check(LAYOUTS[layout](make((3, 50_257))), 50)
    device.check(LAYOUTS[layout](make((30_001, 3), "float64")), 3500, axis=0, largest=False)


@each_size
def test_winners_in_the_unaligned_head_and_tail(device, dtype):
    x = np.zeros(20_000, dtype)
    x[:16], x[-16:] = range(1, 33, 2), range(2, 34, 2)
    for byte_count in range(0, 16, dtype.itemsize):
        for k in (16, 32):
            device.check(shifted(x, byte_count), k)


@pytest.mark.parametrize(("axis", "k"), [(0, 1), (10, 2), (-1, 2), (None, 40)])
def test_rank_22(device, axis, k):
    # In Fortran order no two dimensions merge.
    device.check(np.asfortranarray(make([2, 2, 1] * 6 + [1, 1, 1, 3])), k, axis)


def test_overlapping_rows(device):
    device.check(np.lib.stride_tricks.sliding_window_view(make(3000), 2900), 12)


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
def test_out_layouts(device, layout):
    for shape, k, axis in [((4, 300, 3), 9, 1), ((2, 20_000), 7000, -1)]:
        x = make(shape)
        expected = stable_topk(x, k, axis)
        for route in device.routes(x, k, axis):
            out = [WRITABLE_LAYOUTS[layout](poisoned(part.shape, part.dtype)) for part in expected]
            with route as name, device.holding(x, *out) as (source, values, indices):
                result = pytopk.topk(source, k, axis, out=(values, indices))
            assert result.values is values
            assert result.indices is indices
            assert_same(out, expected, name)


def test_gaps_in_out_are_left_alone(device):
    x = np.arange(12, dtype=np.float32)
    for route in device.routes(x, 3):
        values, indices = poisoned((3, 4), x.dtype), poisoned((3, 4), np.int64)
        with route as name, device.holding(x, values[:, 0], indices[:, 0]) as (source, *out):
            pytopk.topk(source, 3, out=tuple(out))
        assert values[:, 0].tolist() == indices[:, 0].tolist() == [11, 10, 9], name
        assert is_poison(values[:, 1:]), name
        assert is_poison(indices[:, 1:]), name


def test_the_input_is_never_written(device):
    x = make((3, 30_000))
    for route in device.routes(x, 16):
        with route as name, device.holding(x) as (source,):
            pytopk.topk(source, 16)
        assert np.array_equal(x, make(x.shape)), name
