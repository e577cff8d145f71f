"""topk_grad."""

import numpy as np
import pytest
from support.data import DTYPES, INTEGERS, each_size, make
from support.devices import CPU, GPU
from support.family import check_grad, distinct_positions
from support.layouts import LAYOUTS

import pytopk


def check_random(device, shape, n, axis=-1, dtype="float32"):
    check_grad(device, make(shape, dtype, "random_bits"), distinct_positions(shape, n, axis), n, axis)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_type_along_every_axis(device, dtype):
    for axis in (0, 1, -1):
        check_random(device, (5, 9, 7), 33, axis, dtype)


@each_size
@pytest.mark.parametrize(
    ("rows", "n", "k"),
    [(1, 1, 1), (3000, 3, 2), (133, 257, 257), (9, 8193, 80), (3, 300_001, 9000), (1, 2**21 + 1, 20_000)],
)
def test_sizes(device, dtype, rows, n, k):
    check_random(device, (rows, k), n, -1, dtype)
    check_random(device, (k, rows), n, 0, dtype)


def test_a_long_middle_axis(device):
    check_random(device, (3, 50, 70), 5001, 1)


def test_indices_of_any_type_and_layout(device):
    values, indices = make((4, 9, 19)), distinct_positions((4, 9, 19), 120, 1)
    for dtype in INTEGERS:
        check_grad(device, values, indices.astype(dtype), 120, 1)
    for name, layout in LAYOUTS.items():
        check_grad(device, values, layout(indices), 120, 1)
        if device is CPU or "byte_swapped" not in name:  # DLPack cannot describe that result
            check_grad(device, layout(values), indices, 120, 1)


@pytest.mark.parametrize("n", [0, 3, 50_000])
def test_padding_is_skipped(device, n):
    indices = np.full((4, 6), -1)
    indices[1:, : min(n, 3)] = distinct_positions((3, min(n, 3)), n)
    check_grad(device, make(indices.shape), indices, n)


@pytest.mark.parametrize(("shape", "n"), [((3, 0), 5), ((2, 0), 70_000), ((0, 2), 5), ((3, 0), 0)])
def test_no_values(device, shape, n):
    check_grad(device, np.zeros(shape, np.float32), np.zeros(shape, int), n)


def test_the_gradient_of_nans(device):
    indices = pytopk.topk(np.full(5, np.nan), 2).indices
    arguments = {"grad_values": np.ones(2), "indices": indices, "n": 5}
    device.check_call(pytopk.topk_grad, np.array([1.0, 1, 0, 0, 0]), [{}], **arguments)


BAD_INDICES = [
    np.array([[1, 100], [0, 2]]),
    np.array([[1, 3], [-2, 2]]),
    np.array([[2**32 + 1, 3], [-(2**63), 2]]),
    np.array([[1, 2**63], [0, 2]], "u8"),
]


@pytest.mark.parametrize("indices", BAD_INDICES)
def test_the_cpu_refuses_indices_out_of_range(indices):
    with pytest.raises(ValueError, match="indices"):
        check_grad(CPU, make((2, 2)), indices, 100)


@pytest.mark.gpu
@pytest.mark.parametrize("indices", BAD_INDICES)
def test_the_gpu_skips_indices_out_of_range(indices):
    for axis in (0, 1):
        check_grad(GPU, make((2, 2)), indices, 100, axis)
