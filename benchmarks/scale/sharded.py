"""sharded_topk in processes on this machine, beside the two usual ways in PyTorch. Figures are rank 0's."""

import argparse
import ctypes
import os
import statistics
import tempfile
import time
from pathlib import Path

import torch
import torch.distributed as dist
from process import figure, peak_bytes, restart_peak
from report import print_table

import pytopk

CASES = [(1, 2**16, 50), (32, 2**13, 50), (1, 2**20, 1000)]  # rows, items a row of a shard, k
TURNS = 5
SECONDS_A_TURN = 0.03

all_gather = getattr(dist, "all_gather_single", None) or dist.all_gather_into_tensor


def joined(part):
    gathered = part.new_empty((dist.get_world_size(), *part.shape))
    all_gather(gathered.flatten(0, 1), part)
    return gathered.transpose(0, 1).flatten(1)


def gather_shards(shard, k):
    return torch.topk(joined(shard), k)


def gather_candidates(shard, k):
    values, indices = torch.topk(shard, k)
    all_values, all_indices = joined(values), joined(indices + dist.get_rank() * shard.shape[-1])
    values, places = torch.topk(all_values, k)
    return values, all_indices.gather(-1, places)


WAYS = {"pytopk": pytopk.sharded_topk, "candidates": gather_candidates, "shards": gather_shards}


def check(shard, k):
    whole = joined(shard)
    expected = pytopk.topk(whole, k)
    for name, way in WAYS.items():
        values, indices = way(shard, k)
        is_right = torch.equal(values, expected.values) and torch.equal(whole.gather(-1, indices), values)
        if not is_right or (name == "pytopk" and not torch.equal(indices, expected.indices)):
            raise SystemExit(f"{name} is wrong on shards of {tuple(shard.shape)}, k={k}")


def seconds(way, shard, k):
    start = time.perf_counter()
    way(shard, k)
    if shard.is_cuda:
        torch.cuda.synchronize()
    return time.perf_counter() - start


def median_us(way, shard, ks):
    """Of calls that take the ks in turn. The ranks agree on their number."""
    first = torch.tensor(sum(seconds(way, shard, k) for k in ks), device=shard.device)
    dist.all_reduce(first, dist.ReduceOp.MAX)
    rounds = int(SECONDS_A_TURN / first.item()) + 1
    return statistics.median(seconds(way, shard, k) for k in ks * rounds) * 1e6


def peak_mb(way, shard, k):
    """Of a call with a new k, which has to make its buffers."""
    k += 1
    if shard.is_cuda:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        way(shard, k)
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    ctypes.CDLL(None).malloc_trim(0)
    restart_peak()
    before = peak_bytes()
    way(shard, k)
    return (peak_bytes() - before) / 1e6


def sent_kb(way, shard, k, calls=4):
    """What the process writes to gloo's sockets, with gloo's own headers."""
    way(shard, k)
    before = figure("io", "wchar")
    for _ in range(calls):
        seconds(way, shard, k)
    return (figure("io", "wchar") - before) / calls / 1e3


def measure(rows, length, k, device):
    shard = torch.randn(rows, length, device=device)
    check(shard, k)
    timed = {name: (way, [k]) for name, way in WAYS.items()} | {"two_ks": (pytopk.sharded_topk, [k - 1, k])}
    turns = [{name: median_us(way, shard, ks) for name, (way, ks) in timed.items()} for _ in range(TURNS)]
    line = {"rows": rows, "shard": length, "k": k}
    line |= {f"{name}_us": min(turn[name] for turn in turns) for name in timed}
    line |= {f"{name}_mb": peak_mb(way, shard, k) for name, way in WAYS.items()}
    if dist.get_backend() == "gloo":
        line |= {f"{name}_kb": sent_kb(way, shard, k) for name, way in WAYS.items()}
    return line


def work(rank, arguments, store):
    torch.set_num_threads(1)
    pytopk.set_num_threads(1)
    torch.manual_seed(rank)
    if arguments.device == "cuda":
        torch.cuda.set_device(rank % torch.cuda.device_count())
    dist.init_process_group(arguments.backend, store.as_uri(), world_size=arguments.ranks, rank=rank)
    lines = [measure(rows, n * scale, k, arguments.device) for rows, n, k in CASES for scale in (1, 10)]
    if rank == 0:
        place = torch.cuda.get_device_name() if arguments.device == "cuda" else "the CPU"
        print_table(
            f"Time, peak memory and bytes sent: {arguments.ranks} x {arguments.backend}, {place}", lines
        )
    dist.destroy_process_group()


def main(options):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--backend", choices=["gloo", "nccl"], default="gloo")
    parser.add_argument("--ranks", type=int, default=2, help="NCCL needs a GPU for each")
    arguments = parser.parse_args(options)
    os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(work, (arguments, Path(folder, "store")), arguments.ranks)
