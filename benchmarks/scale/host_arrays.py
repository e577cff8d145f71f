"""Host arrays with device="cuda", beside a plain copy to the GPU."""

import argparse
import timeit

import numpy as np
from report import print_table

import pytopk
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


def milliseconds(function, runs, prepare="pass"):
    return 1e3 * min(timeit.repeat(function, prepare, repeat=runs, number=1))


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


def measure(flat, name, runs, copy):
    x, k, axis = CASES[name](flat)
    api = driver.api()
    pool = driver.call("cuDeviceGetDefaultMemPool", driver.call("cuDeviceGet", 0))
    peak = api.CUmemPool_attribute.CU_MEMPOOL_ATTR_USED_MEM_HIGH
    driver.call("cuMemPoolSetAttribute", pool, peak, api.cuuint64_t(0))
    elapsed = milliseconds(lambda: pytopk.topk(x, k, axis, device="cuda"), runs)
    return {
        "case": name,
        "GiB": flat.nbytes / 2**30,
        "pytopk, ms": elapsed,
        "copy, ms": copy,
        "ratio": elapsed / copy,
        "peak on the GPU, MiB": int(driver.call("cuMemPoolGetAttribute", pool, peak)) // 2**20,
    }


def lines(flat, runs):
    small = flat[: flat.size // 10]
    for case in CASES.values():
        on_gpu, on_cpu = pytopk.topk(*case(small), device="cuda"), pytopk.topk(*case(small))
        assert all(map(np.array_equal, on_gpu, on_cpu))
    for each in (small, flat):
        copy = copy_milliseconds(each, runs)
        yield from (measure(each, name, runs, copy) for name in CASES)


def main(options):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=1024, help="the lesser size")
    parser.add_argument("--runs", type=int, default=3, help="of which the quickest counts")
    arguments = parser.parse_args(options)
    block = np.random.default_rng(0).random(BLOCK_ITEMS, np.float32)
    flat = np.resize(block, 10 * arguments.mib * 2**18)
    with driver.context(0):
        print_table("float32 in pageable host memory", lines(flat, arguments.runs))
