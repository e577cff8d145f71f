"""Each framework's transforms of a top-k call, as a user would write them."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch


class Framework(NamedTuple):
    topk: Callable
    place: Callable  # a NumPy array on a device
    fetch: Callable  # an array into NumPy
    wait: Callable  # for a result


def _wait_for_tensors(result):
    if result[0].is_cuda:
        torch.cuda.synchronize()


def _torch():
    torch.compiler.reset()  # so that each case is compiled for its own shape

    def place(x, device):
        return torch.from_numpy(x).to(device)

    return Framework(torch.topk, place, lambda x: x.cpu().numpy(), _wait_for_tensors)


def _jax():
    import jax

    def place(x, device):
        return jax.device_put(x, jax.devices(device)[0])

    return Framework(jax.lax.top_k, place, np.asarray, jax.block_until_ready)


def _compiled(select):
    return torch.compile(select, fullgraph=True)


def _training_step(select):
    def step(x):
        x = x.detach().requires_grad_()
        select(x)[0].sum().backward()
        return (x.grad,)

    return step


def _jax_transform(*names):
    """The first name is the outermost transform."""

    def transform(select):
        import jax

        def grad(select):
            derive = jax.grad(lambda x: select(x)[0].sum())
            return lambda x: (derive(x),)

        steps = {"jit": jax.jit, "vmap": jax.vmap, "grad": grad}
        return functools.reduce(lambda function, name: steps[name](function), reversed(names), select)

    return transform


class Transform(NamedTuple):
    load: Callable  # gives the framework
    apply: Callable  # makes a function of x from one that selects. Each returns a tuple


TRANSFORMS = {
    "torch.backward": Transform(_torch, _training_step),
    "torch.vmap": Transform(_torch, torch.vmap),
    "torch.compile": Transform(_torch, _compiled),
    "torch.compile.backward": Transform(_torch, lambda select: _training_step(_compiled(select))),
    "jax.jit": Transform(_jax, _jax_transform("jit")),
    "jax.jit.vmap": Transform(_jax, _jax_transform("jit", "vmap")),
    "jax.jit.grad": Transform(_jax, _jax_transform("jit", "grad")),
    "jax.vmap": Transform(_jax, _jax_transform("vmap")),
    "jax.grad": Transform(_jax, _jax_transform("grad")),
}
