"""Trains a mixture of experts, router and all, under torch.compile(fullgraph=True). Needs torch."""

import argparse
import math
from collections.abc import Callable

import torch
from stopwatch import DEVICE, compare
from torch import Tensor, nn

import pytopk

WIDTH, EXPERTS, K = 64, 256, 8


class Mixture(nn.Module):
    """Sends each token to K experts. An expert is one neuron here, so that the router's time shows."""

    def __init__(self) -> None:
        super().__init__()
        self.gate = nn.Linear(WIDTH, EXPERTS)
        self.inward = nn.Parameter(torch.randn(EXPERTS, WIDTH) / WIDTH**0.5)
        self.outward = nn.Parameter(torch.zeros(EXPERTS, WIDTH))

    def route(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        return pytopk.topk(self.gate(tokens), K)  # the gate learns through the selected scores

    def forward(self, tokens: Tensor) -> Tensor:
        scores, experts = self.route(tokens)
        activations = (self.inward[experts] * tokens[:, None]).sum(-1).relu()
        return ((scores.softmax(-1) * activations)[..., None] * self.outward[experts]).sum(1)


class TorchMixture(Mixture):
    def route(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        return torch.topk(self.gate(tokens), K)


def trainer(kind: type[Mixture], tokens: Tensor, targets: Tensor) -> Callable[[], Tensor]:
    """A function that takes one step and returns the loss. Each trainer starts from the same weights."""
    torch.manual_seed(1)
    model = kind().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, fused=True)
    loss_of = torch.compile(lambda x, y: nn.functional.mse_loss(model(x), y), fullgraph=True)

    def step() -> Tensor:
        optimizer.zero_grad()
        loss = loss_of(tokens, targets)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=8192, help="how many tokens a step takes")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    tokens = torch.randn(arguments.tokens, WIDTH, device=DEVICE)
    targets = (tokens @ torch.randn(WIDTH, 4, device=DEVICE) / WIDTH**0.5).sin().repeat(1, WIDTH // 4)
    ways = {"pytopk": trainer(Mixture, tokens, targets), "torch.topk": trainer(TorchMixture, tokens, targets)}

    print("step  loss with pytopk  with torch.topk")
    for number in range(31):
        ours, usual = (float(step()) for step in ways.values())
        # Rounding can send a token elsewhere, and the two runs then drift a little apart.
        assert math.isclose(ours, usual, rel_tol=0.02)
        if number % 10 == 0:
            print(f"{number:4}{ours:18.5f}{usual:17.5f}")

    compare(f"A training step of {len(tokens)} tokens, each to {K} of {EXPERTS} experts", ways)


if __name__ == "__main__":
    main()
