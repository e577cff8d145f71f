"""Trains a network on the greatest 1% of its gradient, as workers do to save bandwidth. Needs torch."""

import argparse
from functools import partial

import numpy as np
import torch
from stopwatch import DEVICE, compare
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

import pytopk

SHARE, LEARNING_RATE, BATCH, FEATURES = 0.01, 0.01, 64, 32


def compress(gradient: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The message to send: the k entries of the greatest magnitude, with their signs, and where they lie."""
    return pytopk.topk(gradient, k, by="abs", sorted=False)


def compress_with_torch(gradient: Tensor, k: int) -> tuple[Tensor, Tensor]:
    indices = gradient.abs().topk(k, sorted=False).indices
    return gradient[indices], indices


def compress_with_numpy(gradient: Tensor, k: int) -> tuple[Tensor, Tensor]:
    indices = torch.from_numpy(np.argpartition(gradient.abs().numpy(), -k)[-k:])
    return gradient[indices], indices


def train(model: nn.Module, k: int) -> Tensor:
    """Teaches the model a sine, and returns the part of the gradients that was never sent."""
    weights = parameters_to_vector(model.parameters()).detach()
    vector_to_parameters(weights, model.parameters())  # the parameters are now views of `weights`
    unsent = torch.zeros_like(weights)
    for step in range(41):
        inputs = torch.randn(BATCH, FEATURES, device=DEVICE)
        loss = (model(inputs) - inputs.sin()).square().sum(-1).mean()
        unsent += parameters_to_vector(torch.autograd.grad(loss, list(model.parameters())))

        values, indices = compress(unsent, k)
        unsent[indices] = 0  # the rest waits for a later step, so nothing is lost
        weights.index_add_(0, indices, values, alpha=-LEARNING_RATE)  # what each receiver does

        if step % 10 == 0:
            print(f"step {step:2}: loss {loss.item():.3f}")
    return unsent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=2048, help="the neurons in each hidden layer")
    width = parser.parse_args().width

    torch.manual_seed(0)
    layers = (
        nn.Linear(FEATURES, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, FEATURES),
    )
    model = nn.Sequential(*layers).to(DEVICE)
    k = max(1, int(SHARE * sum(parameter.numel() for parameter in model.parameters())))
    gradient = train(model, k)

    # torch.topk may pick any of several equal entries, so it is the magnitudes that must agree.
    (values, indices), (usual, _) = compress(gradient, k), compress_with_torch(gradient, k)
    assert torch.equal(values.abs().sort().values, usual.abs().sort().values)
    assert torch.equal(values, gradient[indices]) and len(indices.unique()) == k
    print("The magnitudes equal those of torch.topk.")

    ways = {"pytopk": compress, "torch.topk": compress_with_torch}
    if DEVICE == "cpu":
        ways["np.argpartition"] = compress_with_numpy
    title = f"Picking {k} of {len(gradient)} entries"
    compare(title, {name: partial(way, gradient, k) for name, way in ways.items()})


if __name__ == "__main__":
    main()
