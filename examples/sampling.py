"""Writes text with GPT-2, by top-k and by exact top-p sampling. Needs torch and transformers."""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial

import torch
from stopwatch import DEVICE, compare
from torch import Tensor
from transformers import AutoTokenizer, GPT2LMHeadModel

import pytopk

K, P, BATCH = 50, 0.9, 8
Candidates = tuple[Tensor, Tensor]  # for each row, weights and the tokens that they belong to
Rule = Callable[[Tensor], Candidates]


def top_k(logits: Tensor, topk: Callable = pytopk.topk) -> Candidates:
    values, tokens = topk(logits, K)
    return values.softmax(-1), tokens


def top_p(logits: Tensor, topk: Callable = pytopk.topk) -> Candidates:
    probabilities = logits.softmax(-1)
    # The tokens below this floor hold less than 1 - P between them, so the others hold the whole nucleus.
    floor = (1 - P) / logits.shape[-1]
    k = int((probabilities >= floor).sum(-1).max())
    return nucleus(*topk(probabilities, k))


def nucleus(descending: Tensor, tokens: Tensor) -> Candidates:
    """Keeps the fewest leading tokens whose probabilities add up to P."""
    before = descending.cumsum(-1, dtype=torch.float64) - descending
    return descending * (before < P), tokens


def draw(rule: Rule, logits: Tensor) -> Tensor:
    weights, tokens = rule(logits)
    return tokens.gather(-1, torch.multinomial(weights, 1))


@torch.no_grad()
def generate(
    model: GPT2LMHeadModel, tokens: Tensor, rule: Rule, steps: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields each step's tokens, and the logits that they were drawn from."""
    cache = None
    for _ in range(steps):
        output, cache = model(tokens, cache, use_cache=True).to_tuple()
        logits = output[:, -1].to(torch.float32, copy=True)  # a view would keep the whole prompt's logits
        tokens = draw(rule, logits)
        yield tokens, logits


def top_k_by_sort(logits: Tensor) -> Candidates:
    values, tokens = logits.sort(descending=True, stable=True)
    return values[:, :K].softmax(-1), tokens[:, :K]


def top_p_by_sort(logits: Tensor) -> Candidates:
    return nucleus(*logits.softmax(-1).sort(descending=True, stable=True))


def check_and_time(rule: Callable, by_sort: Rule, steps: list[Tensor]) -> None:
    for logits in steps:
        ours, usual = (pytopk.topk_grad(*way(logits), logits.shape[-1]) for way in (rule, by_sort))
        assert torch.equal(ours, usual)
    print("At each step, every token had the weight that a full sort gives it.")

    def draw_all(way: Rule) -> list[Tensor]:
        return [draw(way, logits) for logits in steps]

    ways = {"pytopk": rule, "torch.topk": partial(rule, topk=torch.topk), "torch.sort": by_sort}
    title = f"{len(steps)} draws from {tuple(steps[0].shape)} logits"
    compare(title, {name: partial(draw_all, way) for name, way in ways.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The ferry left the harbour an hour before dawn, and")
    parser.add_argument("--model", default="openai-community/gpt2", help="a GPT-2's name or folder")
    parser.add_argument("--steps", type=int, default=20, help="how many tokens to write")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(errors="replace")  # the terminal may lack some of the text's characters

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    model = GPT2LMHeadModel.from_pretrained(arguments.model).to(DEVICE)
    prompts = tokenizer([arguments.prompt] * BATCH, return_tensors="pt").input_ids.to(DEVICE)
    if not 0 < prompts.shape[1] < prompts.shape[1] + arguments.steps <= model.config.n_positions:
        parser.error(
            f"the prompt and --steps need 1 token or more each, and {model.config.n_positions} at most in all"
        )

    for rule, by_sort in (top_k, top_k_by_sort), (top_p, top_p_by_sort):
        tokens, logits = zip(*generate(model, prompts, rule, arguments.steps), strict=True)
        print(f"\n{rule.__name__}: {arguments.prompt}...")
        for text in tokenizer.batch_decode(torch.cat(tokens, -1)):
            print(f"  {text!r}")
        check_and_time(rule, by_sort, list(logits))


if __name__ == "__main__":
    main()
