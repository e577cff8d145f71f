"""Each strategy in every launch shape, at the sizes where that shape's buffers and tiles end."""

import pytest
from support.data import ONE_OF_EACH_SIZE, make
from support.devices import GPU, most_for_lanes

THREADS = [32, 64, 128, 256, 512, 1024]
pytestmark = pytest.mark.parametrize("dtype", ONE_OF_EACH_SIZE, ids=str)


def buffer_items(threads, dtype):
    return threads * (4 if dtype.itemsize == 8 else 8)


@pytest.mark.parametrize("k", [1, 2, 3, 4, 5, 8, 9, 16])
def test_lanes(dtype, k):
    k = min(k, most_for_lanes(dtype))
    routes = [{"strategy": "lanes", "split": lanes} for lanes in (1, 2, 4, 8, 16, 32)]
    for shape in [(67, k), (130, 64), (35, 160), (33, 384), (9, 1001), (2, 32767), (2, 32768)]:
        GPU.check(make(shape, dtype, seed=k), k, routes=routes, largest=k % 2 == 0)


@pytest.mark.parametrize("k", [1, 8, 9, 16, 31, 32, 33, 64, 65, 128])
def test_warp(dtype, k):
    routes = [{"strategy": "warp", "split": lanes} for lanes in (8, 16, 32)]
    chunk = 32 * 128 // dtype.itemsize
    for n in (k, 2 * k, 2 * k + 1, 256, 384, 1000, chunk // 2 + 16, chunk, chunk + 1, 32767, 32768):
        if 256 < n < 2 * k * (4 // dtype.itemsize):
            continue  # too long to list whole, too few words for groups
        GPU.check(make((19, n), dtype, seed=k), k, routes=routes, largest=k % 2 == 0)


@pytest.mark.parametrize("threads", [128, 512, 1024])
def test_warp_across_an_inner_axis(dtype, threads):
    routes = [{"strategy": "warp", "threads": threads, "split": lanes} for lanes in (8, 32)]
    for n, rows, k in [(20, 3, 17), (300, 131, 9), (1025, 64, 32), (5000, 37, 100)]:
        for kind in ("normal", "two_values"):
            GPU.check(make((2, n, rows), dtype, kind), k, axis=1, routes=routes)


@pytest.mark.parametrize("k", [8, 32, 64, 128])
def test_warp_tells_apart_what_its_digests_cannot(dtype, k):
    """One outlier widens the range, so that the other winners differ only in bits that are dropped."""
    for n in (2 * k, 1024):
        x = make((40, n), dtype, "narrow")
        x[:, n // 3] = make((40, n), dtype, "random_bits").view(f"i{dtype.itemsize}").max(-1).view(dtype)
        GPU.check(x, k, routes=[{"strategy": "warp"}])


@pytest.mark.parametrize("shape", [(32, 5), (3001, 33), (70_001, 3), (500, 1025), (4, 1000, 7)], ids=str)
def test_columns(dtype, shape):
    routes = [{"strategy": "columns", "split": batches} for batches in (1, 4, 64)]
    for k in (1, 20, min(shape[-2], 700)):
        GPU.check(make(shape, dtype, seed=k), k, axis=-2, routes=routes)


@pytest.mark.parametrize("threads", THREADS)
def test_block(dtype, threads):
    routes = [{"strategy": "block", "threads": threads, "split": split} for split in (1, 2, 4, 8)]
    buffer = buffer_items(threads, dtype)
    most = buffer * 3 // 4
    tile = 64 * threads // dtype.itemsize
    sizes = [(most, most), (buffer - 1, 1), (buffer, most), (buffer + 1, most)]
    sizes += [(tile - 1, 7), (tile, most), (tile + 1, 33), (8 * tile + 1, most - 1)]
    for n, k in sizes:
        GPU.check(make((3, n), dtype, seed=n), k, routes=routes)
    for kind in ("normal", "ascending", "two_values"):
        GPU.check(make((2, 100_003), dtype, kind), most, routes=routes)


@pytest.mark.parametrize("kind", ["ascending", "descending"])
def test_one_block_of_a_cluster_overflows(dtype, kind):
    routes = [{}, *({"strategy": "block", "split": split} for split in (2, 8))]
    for n, k in [(65536, 1024), (262144, 2048), (1_000_000, 600)]:
        GPU.check(make((2, n), dtype, kind), k, routes=routes)


@pytest.mark.parametrize("strategy", ["grid", "radix"])
def test_any_number_of_blocks_a_row(dtype, strategy):
    routes = [{"strategy": strategy, "split": split} for split in (1, 2, 7, 64, 300)]
    run = buffer_items(1024, dtype)
    one_block = run * 3 // 4
    GPU.check(make((3, 600), dtype), 10, routes=routes)  # more blocks than there is work for
    x = make((2, 200_003), dtype)
    for k in (1, 100, one_block, one_block + 1, run + 1, 3 * run):
        GPU.check(x, k, routes=routes)
    for kind in ("normal", "two_values", "specials"):
        GPU.check(make((2, 50_003), dtype, kind), 3 * run, routes=routes, sorted=False)


def test_a_sampled_list_is_trimmed_unsorted(dtype):
    GPU.check(make(2**20, dtype), 2**18, routes=[{"strategy": "grid"}], sorted=False)


@pytest.mark.parametrize("threads", THREADS)
def test_sort(dtype, threads):
    routes = [{"strategy": "sort", "threads": threads}]
    run = buffer_items(threads, dtype)
    for n in (run - 1, run, run + 1, 2 * run, 3 * run + 1, 40_001):
        x = make((3, n), dtype, seed=n)
        for k in (5, n // 2 + 1, n):
            GPU.check(x, k, routes=routes)


@pytest.mark.parametrize("kind", ["normal", "ascending", "descending", "two_values", "specials"])
def test_merges_of_any_number_of_runs(dtype, kind):
    routes = [{"strategy": "sort", "threads": 32}]
    for runs in (2, 31, 32, 33, 1025):
        n = runs * buffer_items(32, dtype) - 3
        x = make((2, n), dtype, kind)
        for k, sorted in [(n, True), (n // 3, True), (n // 3, False)]:
            GPU.check(x, k, routes=routes, sorted=sorted)
