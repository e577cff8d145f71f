"""The kernel of examples/expert_router.cu, compiled against the installed header, on PyTorch tensors."""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch

import pytopk

SOURCE = Path(__file__).parents[2] / "examples" / "expert_router.cu"
THREADS = 64  # the example's kThreads


@functools.cache
def _kernel():
    import cupy

    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        options = "-std=c++17", "-cubin", "-arch=native", "-I", pytopk.get_include(), "-o", cubin.name
        subprocess.run([os.environ.get("CUDACXX") or "nvcc", *options, SOURCE], check=True)
        return cupy.RawModule(path=cubin.name).get_function("route")


def route(logits, k):
    tokens, experts = logits.shape
    weights, chosen = logits.new_empty(tokens, k), logits.new_empty(tokens, k, dtype=torch.int32)
    source, *results = (np.uint64(each.data_ptr()) for each in (logits, chosen, weights))
    _kernel()((tokens,), (THREADS,), (source, np.int32(experts), np.int32(k), *results))
    return weights, chosen
