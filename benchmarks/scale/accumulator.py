"""An accumulator fed chunks of 64 MiB, beside one call on the whole array and the usual loop in PyTorch."""

import argparse
import statistics
import time
import tracemalloc

import numpy as np
import torch
from report import print_table

import pytopk

CHUNK_ITEMS = 2**24
CASES = [(1, 10), (1, 1000), (1, 100_000), (16, 100), (256, 100), (1024, 10), (1024, 1000)]  # rows, k
CHUNKS = {"cpu": (4, 40), "cuda": (16, 160)}
TURNS = 5


def accumulate(chunks, k):
    best = pytopk.Accumulator(k)
    for chunk in chunks:
        best.update(chunk)
    return best.result()


def loop_in_torch(chunks, k):
    values, indices = torch.topk(chunks[0], k)
    for number, chunk in enumerate(chunks[1:], 1):
        more_values, more_indices = torch.topk(chunk, k)
        values, places = torch.topk(torch.cat([values, more_values], -1), k)
        indices = torch.cat([indices, more_indices + number * chunk.shape[-1]], -1).gather(-1, places)
    return values, indices


def normal_items(count, device):
    if device == "cuda":
        return torch.randn(count, device=device, generator=torch.Generator(device).manual_seed(0))
    # In memory from NumPy, which unlike PyTorch asks for huge pages.
    return torch.from_numpy(np.random.default_rng(0).standard_normal(count, np.float32))


def milliseconds(call, device):
    wait = getattr(torch, device).synchronize
    wait()
    start = time.perf_counter()
    call()
    wait()
    return (time.perf_counter() - start) * 1e3


def peak_bytes(chunks, k, device):
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        accumulate(chunks, k)
        return torch.cuda.max_memory_allocated() - before
    arrays = [chunk.numpy() for chunk in chunks]
    tracemalloc.start()
    accumulate(arrays, k)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak + pytopk.explain(arrays[0], k).scratch_bytes


def measure(x, k, device):
    chunks = x.split(CHUNK_ITEMS // len(x), -1)
    whole, streamed = pytopk.topk(x, k), accumulate(chunks, k)
    usual_time = milliseconds(lambda: loop_in_torch(chunks, k), device)
    if device == "cuda":  # the first run loads kernels
        usual_time = milliseconds(lambda: loop_in_torch(chunks, k), device)
    if not all(map(torch.equal, whole, streamed)):
        raise SystemExit(f"the accumulator and topk differ on {tuple(x.shape)}, k={k}")
    calls = [lambda: accumulate(chunks, k), lambda: pytopk.topk(x, k)]
    turns = [[milliseconds(call, device) for call in calls] for _ in range(TURNS)]
    streamed_time, whole_time = map(statistics.median, zip(*turns, strict=True))
    return {
        "rows": len(x),
        "k": k,
        "chunks": len(chunks),
        "accumulator_ms": streamed_time,
        "whole_ms": whole_time,
        "ratio": streamed_time / whole_time,
        "torch_loop_ms": usual_time,
        "peak_mb": peak_bytes(chunks, k, device) / 1e6,
    }


def main(options):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=CHUNKS)
    parser.add_argument("--threads", type=int, default=1, help="of the CPU, for pytopk and PyTorch")
    arguments = parser.parse_args(options)
    torch.set_num_threads(arguments.threads)
    pytopk.set_num_threads(arguments.threads)

    device = arguments.device
    items = normal_items(max(CHUNKS[device]) * CHUNK_ITEMS, device)
    lines = (
        measure(items[: count * CHUNK_ITEMS].view(rows, -1), k, device)
        for rows, k in CASES
        for count in CHUNKS[device]
    )
    print_table(f"Wall time on {torch.cuda.get_device_name() if device == 'cuda' else 'the CPU'}", lines)
