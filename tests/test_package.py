"""Start-up, self-description, and life without a GPU."""

import inspect
import pickle
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.data import make
from support.devices import CPU
from support.oracle import assert_same, stable_topk
from support.process import run_python

import pytopk

DRIVER = "cuda.bindings.driver"
HIDDEN_GPUS = {"CUDA_VISIBLE_DEVICES": ""}


def modules_after(code):
    printed = run_python("-c", f"import sys, pytopk; {code}; print(*sys.modules)")
    return set(printed.split())


def test_a_cpu_call_loads_no_framework_and_no_driver():
    loaded = modules_after("pytopk.topk([1.0, 2.0], 1)")
    assert not loaded & {"torch", "jax", "cupy", "ml_dtypes", DRIVER}


@pytest.mark.parametrize("name", ["topk", "kthvalue", "topk_mask", "segmented_topk", "topk_grad"])
def test_a_function_has_its_name_and_signature_and_pickles(name):
    function = getattr(pytopk, name)
    assert function.__name__ == name
    assert next(iter(inspect.signature(function).parameters)) in ("x", "grad_values")
    assert pickle.loads(pickle.dumps(function)) is function


def test_a_function_that_is_unpacked_as_a_partial_needs_no_framework():
    assert "torch" not in modules_after("assert pytopk.topk.func([1, 3], 1, largest=False).values == 1")


@pytest.mark.gpu
def test_numpy_on_the_gpu_needs_cuda_python_alone():
    loaded = modules_after("pytopk.topk([1.0, 2.0], 1, device='cuda')")
    assert loaded & {"torch", "jax", "cupy", DRIVER} == {DRIVER}


def test_without_a_gpu_auto_falls_back_and_cuda_is_refused():
    code = """
import pytopk
print(pytopk.devices(), pytopk.topk([1, 3, 2], 2, device="auto").indices)
try:
    pytopk.topk([1, 3, 2], 2, device="cuda")
except RuntimeError:
    print("refused")
"""
    assert run_python("-c", code, **HIDDEN_GPUS).splitlines() == ["['cpu'] [1 2]", "refused"]


def test_the_module_describes_the_installation():
    report = run_python("-m", "pytopk", **HIDDEN_GPUS)
    assert f"pytopk {pytopk.__version__}" in report
    assert "cuda" in report.lower()


def test_devices_are_numbered_after_the_cpu():
    first, *gpus = pytopk.devices()
    assert first == "cpu"
    assert gpus == [f"cuda:{ordinal}" for ordinal in range(len(gpus))]


def test_explain_names_where_the_data_lives(device):
    with device.holding(make((4, 10_000))) as (x,):
        plan = pytopk.explain(x, 10)
    assert plan.device == ("cpu" if device is CPU else "cuda:0")
    assert plan.strategy


def test_the_result_is_a_named_tuple():
    values, indices = result = pytopk.topk([1, 3, 2], 2)
    assert result.values is values
    assert result.indices is indices


def test_cpu_calls_from_several_threads():
    inputs = [make((8, 20_000), seed=seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for x, result in zip(inputs, pool.map(lambda x: pytopk.topk(x, 50), inputs), strict=True):
            assert_same(result, stable_topk(x, 50))


def test_the_quick_start_runs(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "quick_start.py"), run_name="__main__")
    assert "equal to a stable sort: True" in capsys.readouterr().out
