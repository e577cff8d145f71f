"""A short soak, and proof that each of its checks can fail."""

import ctypes
import functools
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from soak import coverage
from soak.shifts import run_apart, run_shift
from support.oracle import mismatch
from support.process import run_python

import pytopk

pytestmark = pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc 2.33")
each_place = pytest.mark.parametrize(
    ("library", "device"), [("numpy", "cpu"), pytest.param("interface-gpu", "cuda", marks=pytest.mark.gpu)]
)
CASES = range(60)


def after_each_call(monkeypatch, name, action):
    function = getattr(pytopk, name)

    @functools.wraps(function)
    def spoiled(x, **arguments):
        result = function(x, **arguments)
        action(x, result)
        return result

    monkeypatch.setattr(pytopk, name, spoiled)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_short_soak_passes(device):
    for library in ["torch", "jax", *["cupy"] * (device == "cuda")]:
        pytest.importorskip(library)
    command = str(Path(__file__).with_name("soak")), device
    assert "100 of 100 cases pass" in run_python(*command, "--cases=100", "--least=0", "--workers=2")


def test_a_wrong_result_names_a_case_that_replays_alone(monkeypatch):
    after_each_call(monkeypatch, "topk_mask", lambda x, mask: np.logical_not(mask, out=mask))
    first, *_ = run_shift("numpy", "cpu", CASES).failures
    number = int(re.match(r"case (\d+): result", first)[1])
    assert run_shift("numpy", "cpu", [number]).failures == [first]


def test_a_write_to_the_input_is_found(monkeypatch):
    after_each_call(monkeypatch, "kthvalue", lambda x, _: x.flags.writeable and x.fill(0))
    assert any("overwritten" in failure for failure in run_shift("numpy", "cpu", CASES).failures)


def test_a_process_that_dies_names_its_case():
    assert run_apart("numpy", "cpu", [-7], float("inf")).failures == ["numpy: the process died in case -7"]


@each_place
def test_results_that_are_kept_show_as_a_leak(monkeypatch, library, device):
    kept = []
    after_each_call(monkeypatch, "topk", lambda _, result: kept.append(result))
    outcome = run_shift(library, device, range(150))
    assert not outcome.failures
    assert any({"cpu": "heap bytes", "cuda": "GPU bytes"}[device] in leak for leak in outcome.leaks())


@each_place
def test_fallbacks_count_only_where_they_run(library, device):
    tally = run_shift(library, device, range(150)).tally
    fallbacks = {name for heading, name in tally if heading == "fallback"}
    assert {"cpu": "rows rescans", "cuda": "block rescans"}[device] in fallbacks
    assert not any(name.startswith(("lanes", "transfer")) for name in fallbacks)
    assert "strategy lanes: 0 cases, of 1 due" in coverage.gaps(Counter(), device, 1)


def test_unsorted_results_are_compared_in_pairs_where_an_id_equals_the_padding():
    ids = np.uint8([255, 255])
    expected = pytopk.TopK(np.int8([5, -128]), ids)
    assert mismatch(pytopk.TopK(np.int8([-128, 5]), ids), expected, sorted=False) is None
    assert mismatch(pytopk.TopK(np.int8([-128, 6]), ids), expected, sorted=False)
