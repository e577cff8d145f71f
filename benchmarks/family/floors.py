"""Stand-ins for top-k that only allocate their results: what PyTorch charges any extension in Python."""

import torch


def _results(x, k):
    return x.new_empty(len(x), k), x.new_empty(len(x), k, dtype=torch.int64)


def _gradient(grad, n):
    return grad.new_empty(len(grad), n)


_LIBRARY = torch.library.Library("floor", "DEF")
for _name, _kernel, _returns in [
    ("results", _results, "(Tensor, Tensor)"),
    ("gradient", _gradient, "Tensor"),
]:
    _LIBRARY.define(f"{_name}(Tensor x, SymInt count) -> {_returns}")
    _LIBRARY.impl(_name, _kernel, "CompositeExplicitAutograd")


def _differentiable(results, gradient):
    class Empty(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, k):
            ctx.n = x.shape[1]
            ctx.set_materialize_grads(False)
            return results(x, k)

        @staticmethod
        def backward(ctx, grad, _):
            return gradient(grad, ctx.n), None

    return Empty


# Function.apply adds general checks in Python, which pytopk skips too.
empty_function = super(torch.autograd.Function, _differentiable(_results, _gradient)).apply
empty_operator = _differentiable(torch.ops.floor.results.default, torch.ops.floor.gradient.default).apply
