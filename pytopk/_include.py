"""Where the CUDA header lies."""

from pathlib import Path

from pytopk._core import engine


def get_include() -> str:
    """The folder to pass to nvcc as ``-I``, for ``#include <pytopk/block.cuh>``."""
    return str(Path(engine.__file__).parents[1] / "include")
