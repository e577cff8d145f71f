"""Exact, stable top-k for NumPy, PyTorch, CuPy, JAX and Dask arrays, on the GPU and the CPU."""

from importlib.util import find_spec as _find_spec

if _find_spec("pytopk._selection") is None:
    raise ImportError(
        f"pytopk was imported from its source folder, {__path__[0]}, which holds no compiled modules. "
        "Run Python from another directory, or install the checkout in place with `pip install -e .`"
    )

from pytopk import compat, reference
from pytopk._beyond.accumulator import Accumulator
from pytopk._beyond.sharded import sharded_topk
from pytopk._core.engine import VERSION as _VERSION
from pytopk._core.results import Plan, TopK
from pytopk._devices import devices
from pytopk._include import get_include
from pytopk._selection import explain, kthvalue, segmented_topk, topk, topk_grad, topk_mask
from pytopk._threads import get_num_threads, set_num_threads

__all__ = [
    "Accumulator",
    "Plan",
    "TopK",
    "__version__",
    "compat",
    "devices",
    "explain",
    "get_include",
    "get_num_threads",
    "kthvalue",
    "reference",
    "segmented_topk",
    "set_num_threads",
    "sharded_topk",
    "topk",
    "topk_grad",
    "topk_mask",
]
__version__ = _VERSION
