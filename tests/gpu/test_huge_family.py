"""The k-th item, masks and gradients in a row of more items than 32 bits can count."""

import numpy as np
import pytest
from support import cuda
from support.devices import following
from test_huge_arrays import zeros_but

import pytopk

N = 2**32 + 1001
PLANTED = {9: 1, 2**32 + 7: 1, N - 1: 2}


@pytest.mark.parametrize("dtype", ["int8", "float16"])
def test_kthvalue(dtype):
    x = zeros_but([N], dtype, PLANTED)
    # The zeros come first, in order, and skip the planted positions.
    answers = {2**31: (0, 2**31), 2**32 + 100: (0, 2**32 + 101), N - 1: (1, 2**32 + 7), N: (2, N - 1)}
    for route in ({}, {"strategy": "bracket", "samples": 63}, {"fault": "too_few"}):
        for k, answer in answers.items():
            with following(route, f"k={k}"):
                assert tuple(cuda.take_result(part).item() for part in pytopk.kthvalue(x, k)) == answer


def test_mask():
    mask = cuda.take_result(pytopk.topk_mask(zeros_but([N], "int8", PLANTED), 2**32 + 100, largest=False))
    assert np.count_nonzero(mask) == 2**32 + 100
    assert not mask[list(PLANTED)].any()
    assert not mask[2**32 + 102 :].any()


def test_grad():
    values, indices = np.array(list(PLANTED.values()), "int8"), np.array(list(PLANTED))
    grad = cuda.take_result(pytopk.topk_grad(cuda.Mirror(values).export(), cuda.Mirror(indices).export(), N))
    assert np.count_nonzero(grad) == len(PLANTED)
    np.testing.assert_array_equal(grad[indices], values)
