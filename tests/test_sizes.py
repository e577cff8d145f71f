"""n, k and row counts around vector widths, buffer sizes and the borders between strategies."""

import pytest
from support.data import each_size, make


def around(size):
    return size - 1, size, size + 1


@each_size
def test_tiny_rows(device, dtype):
    for n in (1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33):
        for k in {1, (n + 1) // 2, n}:
            device.check(make((5, n), dtype, seed=n), k)


@each_size
@pytest.mark.parametrize("size", [128, 256, 1024, 2048, 4096, 8192, 16384, 65536])
def test_n_around(device, dtype, size):
    for n, k in zip(around(size), (16, size // 8, 5), strict=True):
        device.check(make((3, n), dtype, seed=n), k)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("size", [2, 16, 32, 192, 768, 1536, 2048, 3072, 4096, 6144, 8192, 16384])
def test_k_around(device, dtype, size):
    x = make((2, max(1000, 9 * size + 1)), dtype, seed=size)
    for k in around(size):
        device.check(x, k)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("size", [256, 4096, 8192, 24576])
def test_k_near_n(device, dtype, size):
    for n, k in zip(around(size), (size - 1, size - 1, size + 1), strict=True):
        device.check(make((2, n), dtype, seed=n), k)


@each_size
@pytest.mark.parametrize("k", [2**17, 260_000, 300_001])
def test_many_winners_in_any_order(device, dtype, k):
    device.check(make((2, 300_001), dtype), k, sorted=False)


@pytest.mark.parametrize("rows", [1, 31, 33, 131, 133, 1025])
def test_row_counts(device, rows):
    device.check(make((rows, 160), "bfloat16"), 6)
    device.check(make((rows, 3001)), 70)


@pytest.mark.parametrize(("n", "k"), [(100, 4), (300, 17), (360, 33), (543, 33)])
def test_many_rows_too_short_for_a_full_sample(device, n, k):
    device.check(make((2000, n)), k)


@pytest.mark.parametrize(("n", "k"), [(50_257, 50), (151_936, 50), (1_000_003, 1), (2**21, 2048)])
def test_long_rows(device, n, k):
    device.check(make((2, n)), k)
