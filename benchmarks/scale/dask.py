"""topk of a Dask array, beside dask.array.topk and argtopk computed together. Memory is read from Linux."""

import argparse
import tempfile
from pathlib import Path

import dask
import dask.array as da
import distributed
import numpy as np
from process import milliseconds, peak_bytes, restart_peak
from report import print_table

import pytopk

CHUNK_ITEMS = 2**23  # 32 MiB
CASES = [(1, 1000), (256, 100)]  # rows, k
CHUNK_COUNTS = (8, 80)
CONTENDERS = {"pytopk": pytopk.topk, "dask": lambda x, k: (da.topk(x, k), da.argtopk(x, k))}


def normal_chunks(rows, count, generator):
    width = CHUNK_ITEMS // rows
    return generator.standard_normal((rows, count * width), chunks=(rows, width), dtype=np.float32)


def check(x, k):
    result, whole = dask.compute(pytopk.topk(x, k))[0], pytopk.topk(x.compute(scheduler="threads"), k)
    if not all((part == wanted).all() for part, wanted in zip(result, whole, strict=True)):
        raise SystemExit(f"the results differ from those of the whole array on {x.shape}, k={k}")


def peak_and_sent(dask_worker=None):
    """Of this process, in bytes. The peak starts again from the present."""
    peak = peak_bytes()
    restart_peak()
    return peak, dask_worker.transfer_outgoing_bytes_total if dask_worker else 0


def run_once(contender, x, k, client):
    """The time, and the most that any worker held and sent."""

    def readings():
        return np.array(list(client.run(peak_and_sent).values()) if client else [peak_and_sent()])

    before = readings()
    took = milliseconds(lambda: dask.compute(contender(x, k)))
    after = readings()
    return took, after[:, 0].max() / 1e6, (after - before)[:, 1].max() / 1e3


def measure(x, k, turns, client=None):
    check(x, k)
    runs = {
        name: min(run_once(each, x, k, client) for _ in range(turns)) for name, each in CONTENDERS.items()
    }
    line = {"rows": len(x), "k": k, "chunks": x.npartitions}
    line |= {f"{name}_ms": run[0] for name, run in runs.items()}
    line["ratio"] = line["dask_ms"] / line["pytopk_ms"]
    line |= {f"{name}_peak_mb": round(run[1]) for name, run in runs.items()}
    return line | {f"{name}_sent_kb": round(run[2]) for name, run in runs.items() if client}


def on_files(arguments):
    with tempfile.TemporaryDirectory() as folder:
        cases = []
        for rows, k in CASES:
            for count in CHUNK_COUNTS:
                stack = Path(folder, f"{rows}-{count}")
                da.to_npy_stack(stack, normal_chunks(rows, count, da.random.default_rng(0)), axis=1)
                cases.append((da.from_npy_stack(stack), k, arguments.turns))
        with dask.config.set(num_workers=arguments.workers):
            print_table(f"{arguments.workers} threads", (measure(*case) for case in cases))
        with (
            distributed.LocalCluster(
                n_workers=arguments.workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
            ) as cluster,
            distributed.Client(cluster) as client,
        ):
            print_table(f"{arguments.workers} worker processes", (measure(*case, client) for case in cases))


def on_cupy(arguments):
    """Beside one call on the whole array, since dask.array.argtopk fails on CuPy chunks."""
    import cupy

    def measure_on_gpu(rows, k, count):
        x = normal_chunks(rows, count, da.random.default_rng(cupy.random.default_rng(0))).persist()
        check(x, k)

        def quickest(array):
            def run():
                dask.compute(pytopk.topk(array, k), num_workers=arguments.workers)
                cupy.cuda.runtime.deviceSynchronize()

            return milliseconds(run, arguments.turns)

        return {
            "rows": rows,
            "k": k,
            "chunks": count,
            "pytopk_ms": quickest(x),
            "whole_ms": quickest(x.compute()),
        }

    lines = (measure_on_gpu(rows, k, count) for rows, k in CASES for count in CHUNK_COUNTS)
    print_table(f"CuPy chunks, {arguments.workers} threads", lines)


def on_graphs(arguments):
    def measure_graph(count):
        x = da.zeros(count * 1000, chunks=1000)
        took = milliseconds(lambda: pytopk.topk(x, 10), arguments.turns)
        return {"chunks": count, "tasks": len(pytopk.topk(x, 10).values.dask) - count, "call_ms": took}

    print_table("The call alone", map(measure_graph, (10**4, 10**5)))


def main(options):
    modes = {"files": on_files, "cupy": on_cupy, "graph": on_graphs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("--workers", type=int, default=2, help="threads, then processes of one thread")
    parser.add_argument("--turns", type=int, default=3, help="runs, of which the quickest counts")
    arguments = parser.parse_args(options)
    modes[arguments.mode](arguments)
