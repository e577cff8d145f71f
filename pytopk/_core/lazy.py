"""Dask's collections, which NumPy would compute whole without a word."""

import sys


def _is_lazy(value: object) -> bool:
    if isinstance(value, (list, tuple)):
        # The first item tells a list of arrays from one of numbers, which would be slow to search.
        holds_arrays = len(value) > 0 and getattr(value[0], "ndim", 0) != 0
        return any(map(_is_lazy, value if holds_arrays else value[:1]))
    return hasattr(value, "__dask_graph__") and bool(sys.modules["dask"].is_dask_collection(value))


def refuse_lazy(name: str, value: object) -> None:
    if "dask" in sys.modules and _is_lazy(value):
        raise TypeError(
            f"{name} is a lazy Dask collection or holds one ({type(value).__name__}), which would have to be "
            "loaded whole. Compute it first if it fits in memory. Only topk stays lazy, where x is a "
            "dask.array.Array"
        )
