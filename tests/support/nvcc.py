"""Compiles CUDA source against the installed header, as its users do, and launches the kernels."""

import ctypes
import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

import pytopk
from support import cuda

ROUTER = Path(__file__).parents[2] / "examples" / "expert_router.cu"
_NVCC = shutil.which(os.environ.get("CUDACXX") or "nvcc")

needs_nvcc = pytest.mark.skipif(_NVCC is None, reason="no nvcc on PATH or in CUDACXX")


class CompileError(Exception):
    pass


def compiled(source, *options):
    """The bytes that nvcc makes of a text."""
    with tempfile.TemporaryDirectory() as folder:
        path, output = Path(folder, "source.cu"), Path(folder, "output")
        path.write_text(source)
        command = [_NVCC, "-std=c++17", "-Werror=all-warnings", *options, "-I", pytopk.get_include()]
        finished = subprocess.run([*command, path, "-o", output], capture_output=True, text=True, check=False)
        if finished.returncode != 0:
            raise CompileError(finished.stderr)
        return output.read_bytes()


def header_kernels(shapes):
    """The source of topk_<type> and kth_<type>, from each type's C++ name, threads and items a thread."""
    lines = (f"KERNELS({name}, {key}, {threads}, {items})" for name, (key, threads, items) in shapes.items())
    return "\n".join([Path(__file__).with_name("header_kernels.cuh").read_text(), *lines])


def _cubin(source):
    """Kept in PYTOPK_CUBINS if that names a folder, so that a run under compute-sanitizer starts no nvcc."""
    folder = os.environ.get("PYTOPK_CUBINS")
    kept = Path(folder, hashlib.sha256(source.encode()).hexdigest()) if folder else None
    if kept and kept.exists():
        return kept.read_bytes()
    cubin = compiled(source, "-cubin", "-arch=native")
    if kept:
        kept.write_bytes(cubin)
    return cubin


class Module:
    def __init__(self, source):
        self._module = cuda.call("cuModuleLoadData", _cubin(source))

    def launch(self, name, blocks, threads, *arguments, shared_bytes=0):
        """Takes ints and NumPy arrays, which get back what the kernel writes."""
        kernel = cuda.call("cuModuleGetFunction", self._module, name.encode())
        limit = cuda.driver().CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        cuda.call("cuFuncSetAttribute", kernel, limit, shared_bytes)
        mirrors = {i: cuda.Mirror(each) for i, each in enumerate(arguments) if isinstance(each, np.ndarray)}
        values = tuple(
            mirrors[i].address() if i in mirrors else int(each) for i, each in enumerate(arguments)
        )
        types = tuple(ctypes.c_void_p if i in mirrors else ctypes.c_int for i in range(len(arguments)))
        cuda.call("cuLaunchKernel", kernel, blocks, 1, 1, threads, 1, 1, shared_bytes, 0, (values, types), 0)
        for mirror in mirrors.values():
            mirror.download()
