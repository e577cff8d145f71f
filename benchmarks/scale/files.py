"""Mapped files, beside a plain read and an array in memory. Linux only."""

import argparse
import multiprocessing
import os
import resource
import tempfile
from pathlib import Path

import numpy as np
from process import milliseconds, peak_bytes
from report import print_table

import pytopk
from scale.host_arrays import CASES


def write(path, mib):
    rng = np.random.default_rng(0)
    with open(path, "wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (mib * 2**18,)}
        )
        for _ in range(mib):
            file.write(rng.random(2**18, np.float32))
        file.flush()
        os.fsync(file.fileno())


def read(path):
    buffer = bytearray(2**20)
    with open(path, "rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def evict(path):
    with open(path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure(path, name, runs, limit):
    """In a process of its own, which has the limit."""
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    resident = peak_bytes()

    def call():
        pytopk.topk(*CASES[name](np.load(path, mmap_mode="r")))

    line = {"case": name, "GiB": path.stat().st_size / 2**30}
    line["cold"] = milliseconds(call, runs, lambda: evict(path))
    line["cold read"] = milliseconds(lambda: read(path), runs, lambda: evict(path))
    line["warm"] = milliseconds(call, runs)
    line["warm read"] = milliseconds(lambda: read(path), runs)
    return line, (peak_bytes() - resident) // 2**20


def in_memory(path, name, runs):
    """Checks the result, and times a repeated call on one map and a call on an array."""
    mapped, loaded = CASES[name](np.load(path, mmap_mode="r")), CASES[name](np.load(path))
    assert all(map(np.array_equal, pytopk.topk(*mapped), pytopk.topk(*loaded)))
    return {
        "same map again": milliseconds(lambda: pytopk.topk(*mapped), runs + 1),
        "in memory": milliseconds(lambda: pytopk.topk(*loaded), runs),
    }


def lines(path, arguments):
    limit, processes = arguments.mib * 2**20, multiprocessing.get_context("spawn")
    for mib in (arguments.mib, 10 * arguments.mib):
        write(path, mib)
        for name in CASES:
            others = in_memory(path, name, arguments.runs) if mib == arguments.mib else {}
            with processes.Pool(1) as pool:
                line, peak = pool.apply(measure, (path, name, arguments.runs, limit))
            yield {**line, "same map again": None, "in memory": None, **others, "peak, MiB": peak}


def main(options):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=512, help="the lesser size, and RLIMIT_DATA")
    parser.add_argument("--runs", type=int, default=3, help="of which the quickest counts")
    parser.add_argument("--folder", help="for the file, on the disk to be measured")
    arguments = parser.parse_args(options)
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        title = f"float32 files, in ms, with RLIMIT_DATA at {arguments.mib} MiB"
        print_table(title, lines(Path(folder, "scores.npy"), arguments))
