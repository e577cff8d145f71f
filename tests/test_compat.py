"""The drop-in signatures, beside the functions that they stand in for."""

import numpy as np
import pytest
from support.data import make
from support.libraries import among

from pytopk.compat import numpy as as_numpy
from pytopk.compat import torch as as_torch

with_torch = among("torch", "torch-gpu")


@with_torch
@pytest.mark.parametrize(
    ("name", "shape", "arguments", "options"),
    [
        ("topk", (4, 9), (3,), {}),
        ("topk", (4, 9), (2, 0, False, True), {}),
        ("topk", (4, 9), (), {"k": 0, "dim": -2}),
        ("topk", (), (1,), {}),
        ("topk", (), (1, 0), {"largest": False}),
        ("kthvalue", (4, 9), (3,), {}),
        ("kthvalue", (4, 9), (2, 0, True), {}),
        ("kthvalue", (), (1,), {"keepdim": True}),
    ],
)
def test_torch_signatures(library, name, shape, arguments, options):
    torch = library.module
    x = torch.tensor(make(shape), device=library.device, requires_grad=True)
    expected, result = (getattr(each, name)(x, *arguments, **options) for each in (torch, as_torch))
    torch.testing.assert_close(tuple(result), tuple(expected), rtol=0, atol=0)
    assert torch.equal(*(torch.autograd.grad(each.values.sum(), x)[0] for each in (result, expected)))

    out = tuple(part.new_empty(0) for part in expected)
    written = getattr(as_torch, name)(x.detach(), *arguments, **options, out=out)
    assert all(part is given for part, given in zip(written, out, strict=True))
    torch.testing.assert_close(out, tuple(expected), rtol=0, atol=0)


@with_torch
def test_torch_refusals(library):
    x = library.from_numpy(make(5))
    with pytest.raises(ValueError, match=r"out\[1\].*int64"):
        as_torch.topk(x, 2, out=(x.new_empty(2), x.new_empty(2)))
    with pytest.raises(ValueError, match="k=2"):
        as_torch.topk(x[0], 2)
    with pytest.raises(IndexError):
        as_torch.kthvalue(x[0], 1, 1)
    with pytest.raises(ValueError, match="requires grad"):
        as_torch.kthvalue(x.clone().requires_grad_(), 2, out=as_torch.kthvalue(x, 1))


@among("torch")
def test_torch_signatures_compile(library):
    torch, x = library.module, library.from_numpy(make((4, 9)))
    for name in ("topk", "kthvalue"):
        function = torch.compile(getattr(as_torch, name), fullgraph=True, backend="aot_eager")
        torch.testing.assert_close(tuple(function(x, 2, 0)), tuple(getattr(torch, name)(x, 2, 0)))


def test_numpy_puts_nan_last(library):
    x = library.from_numpy(np.array([[1, np.nan], [3, 2]], np.float32))
    assert library.fetch(as_numpy.top_k(x, 4, axis=None)).indices.tolist() == [2, 3, 0, 1]
    assert library.fetch(as_numpy.top_k(x, 1, axis=0, mode="smallest")).indices.tolist() == [[0, 1]]


def test_numpy_flattens_a_scalar():
    assert [part.tolist() for part in as_numpy.top_k(7, 1, axis=None)] == [[7], [0]]


def test_numpy_refusals():
    with pytest.raises(ValueError, match=r"mode.*middle"):
        as_numpy.top_k([1, 2], 1, mode="middle")
    with pytest.raises(ValueError, match=r"k.*-1"):
        as_numpy.top_k([1, 2], -1)
