"""Host arrays with device="cuda", beside a plain copy to the GPU."""

import argparse
import functools

import numpy as np
from process import milliseconds
from report import print_table

import pytopk
from pytopk import _testing
from pytopk._cuda import driver

BLOCK_ITEMS = 2**24 + 43  # of distinct data, which then repeats

# Each maps the flat array to x, k and axis.
CASES = {
    "one row, k=100": lambda flat: (flat, 100, 0),
    "one row, k=100,000": lambda flat: (flat, 100_000, 0),
    "rows of 4096, k=10": lambda flat: (flat.reshape(-1, 4096), 10, 1),
    "4096 columns, k=10": lambda flat: (flat.reshape(-1, 4096), 10, 0),
    "columns of 1024, k=10": lambda flat: (flat.reshape(1024, -1), 10, 0),
    "Fortran order, axis=None, k=100": lambda flat: (flat.reshape(-1, 4096).T, 100, None),
    "4000 of each 4096, k=10": lambda flat: (flat.reshape(-1, 4096)[:, :4000], 10, 1),
}
# With the cases in which the merges show.
GPU_CASES = {
    **CASES,
    "one row, k=1,000,000": lambda flat: (flat, 1_000_000, 0),
    "4096 columns, k=100": lambda flat: (flat.reshape(-1, 4096), 100, 0),
    "4096 columns, k=1000": lambda flat: (flat.reshape(-1, 4096), 1000, 0),
}


def copy_milliseconds(flat, runs):
    """Into memory that is allocated already, and reused, so that the array may exceed the GPU's."""
    step = min(flat.nbytes, 2**30)
    target = driver.call("cuMemAlloc", step)

    def copy():
        for start in range(0, flat.nbytes, step):
            driver.call("cuMemcpyHtoD", target, flat.ctypes.data + start, min(step, flat.nbytes - start))
        driver.call("cuCtxSynchronize")

    elapsed = milliseconds(copy, runs)
    driver.call("cuMemFree", target)
    return elapsed


def measure(flat, name, runs, copy, tries_whole):
    call = functools.partial(pytopk.topk, *GPU_CASES[name](flat), device="cuda")
    api = driver.api()
    pool = driver.call("cuDeviceGetDefaultMemPool", driver.call("cuDeviceGet", 0))
    high = api.CUmemPool_attribute.CU_MEMPOOL_ATTR_USED_MEM_HIGH
    driver.call("cuMemPoolSetAttribute", pool, high, api.cuuint64_t(0))
    line = {"case": name, "GiB": flat.nbytes / 2**30, "in tiles": milliseconds(call, runs), "copy": copy}
    line["peak on the GPU, MiB"] = int(driver.call("cuMemPoolGetAttribute", pool, high)) // 2**20
    with _testing.forced(tile_bytes=2**50):
        return {**line, "whole": milliseconds(call, runs) if tries_whole else None}


def lines(flat, runs):
    small = flat[: flat.size // 10]
    for case in GPU_CASES.values():
        on_gpu, on_cpu = pytopk.topk(*case(small), device="cuda"), pytopk.topk(*case(small))
        assert all(map(np.array_equal, on_gpu, on_cpu))
    for each in (small, flat):
        copy = copy_milliseconds(each, runs)
        yield from (measure(each, name, runs, copy, each is small) for name in GPU_CASES)


def main(options):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=1024, help="the lesser size")
    parser.add_argument("--runs", type=int, default=3, help="of which the quickest counts")
    parser.add_argument("--pinned", action="store_true", help="lock the array's pages")
    arguments = parser.parse_args(options)
    block = np.random.default_rng(0).random(BLOCK_ITEMS, np.float32)
    flat = np.resize(block, 10 * arguments.mib * 2**18)
    with driver.context(0):
        if arguments.pinned:
            driver.call("cuMemHostRegister", flat.ctypes.data, flat.nbytes, 0)
        print_table("float32 in host memory, in ms", lines(flat, arguments.runs))
