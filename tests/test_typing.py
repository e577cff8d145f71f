"""What mypy and pyright make of the installed package, with the array libraries and without."""

import importlib.util
import pickle
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

import pytopk

# The last option names the environment. With --outputjson, pyright does not look online for a newer version.
CHECKERS = {"mypy": ["--python-executable"], "pyright": ["--outputjson", "--pythonpath"]}

PRELUDE = """
from typing import Any, assert_type
import numpy as np
from numpy.typing import NDArray
import pytopk
from pytopk import TopK
"""

# Each call, and its type if x gives results of type R.
LAZY_CALLS = {"topk(x, 1)": "TopK[R]", "topk(x=x, k=1).indices": "R", "compat.numpy.top_k(x, 1)": "TopK[R]"}
CALLS = LAZY_CALLS | {
    "kthvalue(x, 1)": "TopK[R]",
    "topk_mask(x, 1)": "R",
    "segmented_topk(x, x, 1)": "TopK[R]",
    "topk_grad(x, x, 1)": "R",
    "reference.topk(x, 1)": "TopK[R]",
    "explain(x, 1)": "pytopk.Plan",
    "Accumulator[R](1).result()": "TopK[R]",
    "Accumulator(1).result()": "TopK[Any]",
}
TORCH_CALLS = CALLS | dict.fromkeys(
    ["sharded_topk(x, 1)", "compat.torch.topk(input=x, k=1)", "compat.torch.kthvalue(x, 1)"], "TopK[R]"
)

NUMPY = "NDArray[Any]"
# CuPy ships no types, so this stands in for stubs of it.
CUPY = "class Cupy:\n    def reduced_view(self, dtype: Any = None) -> 'Cupy': return self"
WITH_NUMPY = [
    ("", "NDArray[np.float32]", NUMPY, CALLS),
    ("", "np.memmap[Any, Any]", NUMPY, CALLS),
    ("", "list[list[float]]", NUMPY, CALLS),
    (CUPY, "Cupy", "Cupy", CALLS),
]
WITH_ALL = [
    *WITH_NUMPY,
    ("import torch", "torch.Tensor", "torch.Tensor", TORCH_CALLS),
    ("", "torch.nn.Parameter", "torch.Tensor", TORCH_CALLS),
    ("import jax", "jax.Array", "jax.Array", CALLS),
    ("from dask.array.core import Array", "Array", "Array", LAZY_CALLS),
]

# To be quick, mypy reads only the modules that hold the libraries' array types.
MYPY_SETTINGS = """
[mypy]
[mypy-torch.*,jax.*,dask.*]
follow_imports = skip
follow_imports_for_stubs = True
[mypy-torch,torch._C,torch._tensor,torch.nn,torch.nn.parameter,jax,jax._src.basearray,dask.base,dask.array.core]
follow_imports = normal
"""


def program(cases):
    lines = [PRELUDE]
    for number, (setup, given, result, calls) in enumerate(cases):
        lines += [setup, f"def case_{number}(x: {given}) -> None:"]
        for call, expected in calls.items():
            lines.append(f"    assert_type(pytopk.{call}, {expected})".replace("R", result))
    return "\n".join(lines)


def folder_of(package):
    spec = importlib.util.find_spec(package) or pytest.skip(f"{package} is not installed")
    return Path(spec.origin).parent


def environment_with(packages, folder):
    """Makes an environment that holds these packages and no other, and returns its Python."""
    venv.create(folder, symlinks=True)
    site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for name in packages:
        (site_packages / name).symlink_to(folder_of(name))
    return folder / "bin" / "python"


@pytest.mark.parametrize("checker", CHECKERS)
@pytest.mark.parametrize(
    ("libraries", "cases"), [([], WITH_NUMPY), (["torch", "jax", "dask"], WITH_ALL)], ids=["numpy", "all"]
)
def test_results_have_the_array_type_of_the_input(checker, libraries, cases, tmp_path):
    pytest.importorskip(checker)
    python = environment_with(["pytopk", "numpy", *libraries], tmp_path / "environment")
    (tmp_path / "mypy.ini").write_text(MYPY_SETTINGS)
    (tmp_path / "user.py").write_text(program(cases))
    command = [sys.executable, "-m", checker, *CHECKERS[checker], python, "user.py"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stdout + finished.stderr


def test_the_generic_names_take_a_type_at_run_time():
    best = pytopk.Accumulator[np.ndarray](1)
    best.update([4, 9])
    assert pickle.loads(pickle.dumps(best)).result().indices == [1]
    assert pytopk.TopK[np.ndarray](1, 2) == pytopk.TopK(1, 2)
