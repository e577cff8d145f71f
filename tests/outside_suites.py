"""Runs other projects' top-k tests, from their installed packages, against pytopk.

python tests/outside_suites.py onnx     # needs onnx
python tests/outside_suites.py torch    # needs torch and expecttest
python tests/outside_suites.py numpy    # needs pytest and hypothesis
"""

import argparse
import sys

import numpy as np

import pytopk


def run_onnx():
    from onnx.backend.test.case.node import collect_testcases

    cases = collect_testcases("TopK")
    for case in cases:
        attributes = {attribute.name: attribute.i for attribute in case.model.graph.node[0].attribute}
        for (x, k), expected in case.data_sets:
            for device in pytopk.devices():
                result = pytopk.topk(x, k.item(), **attributes, device=device)
                for part, wanted in zip(result, expected, strict=True):
                    np.testing.assert_array_equal(part, wanted, case.name)
    print(f"{len(cases)} cases passed")


def check_torch_sample(torch, info, sample):
    def ours(x):
        return getattr(pytopk.compat.torch, info.name)(x, *sample.args, **sample.kwargs)

    x = sample.input
    result, expected = ours(x), info.op(x, *sample.args, **sample.kwargs)
    torch.testing.assert_close(result.values, expected.values, rtol=0, atol=0)
    assert result.indices.shape == expected.indices.shape, sample
    if x.dtype == torch.float64:  # in narrower types there are ties, which PyTorch may break in any way
        assert torch.equal(result.indices, expected.indices), sample
        assert torch.autograd.gradcheck(lambda x: ours(x).values, x.requires_grad_(), check_forward_ad=True)


def run_torch():
    import torch
    from torch.testing._internal.common_methods_invocations import op_db

    samples = [
        (info, sample)
        for info in op_db
        if info.name in ("topk", "kthvalue")
        for device in pytopk.devices()
        for dtype in info.supported_dtypes(device)
        for sample in info.sample_inputs(device, dtype)
    ]
    for info, sample in samples:
        check_torch_sample(torch, info, sample)
    print(f"{len(samples)} samples passed")


def run_numpy():
    import pytest

    np.top_k = pytopk.compat.numpy.top_k
    modules = [f"numpy._core.tests.{name}" for name in ("test_multiarray", "test_numeric")]
    other_types = [f"test_top_k_floating_nan[{code}]" for code in "gFDG"]  # long double and complex

    class Selection:
        def pytest_collection_modifyitems(self, items):
            items[:] = [item for item in items if "top_k" in item.name and item.name not in other_types]

    sys.exit(pytest.main(["--quiet", "-p", "no:cacheprovider", "--pyargs", *modules], [Selection()]))


if __name__ == "__main__":
    suites = {"onnx": run_onnx, "torch": run_torch, "numpy": run_numpy}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=suites)
    suites[parser.parse_args().suite]()
