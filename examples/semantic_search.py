"""Finds the lines of a text that are nearest in meaning to a query. Needs sentence-transformers and tqdm."""

import argparse
import itertools
import sys
from collections.abc import Iterable, Iterator
from functools import partial

import torch
from sentence_transformers import SentenceTransformer
from stopwatch import DEVICE, compare
from torch import Tensor
from tqdm import tqdm

import pytopk

K = 10
ENCODING = "utf-8-sig"  # UTF-8, with or without a byte-order mark
QUERIES = ["a doctor misplaced something at a railway terminal", "a musician repaired a bike in the winter"]
SAMPLE_PARTS = [
    [
        f"The {who}"
        for who in ("surgeon", "baker", "pilot", "violinist", "farmer", "judge", "child", "plumber")
    ],
    ["lost", "sold", "fixed", "painted"],
    ["a bicycle", "an umbrella", "a clock", "a laptop"],
    ["at the train station", "on the beach", "in the library", "near the stadium"],
    ["in January.", "at midnight.", "during a heat wave.", "after lunch."],
]


def embed(model: SentenceTransformer, lines: list[str], block_lines: int) -> Iterator[Tensor]:
    for start in tqdm(range(0, len(lines), block_lines), desc="Embedding", unit="block"):
        block = lines[start : start + block_lines]
        yield model.encode(block, convert_to_tensor=True, normalize_embeddings=True)


def search(queries: Tensor, blocks: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """Each query's K best scores, and their positions in the whole text."""
    best = pytopk.Accumulator(K)
    for block in blocks:
        best.update(queries @ block.T)
    return best.result()


def search_with_torch(queries: Tensor, blocks: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    scores, positions, seen = [], [], 0
    for block in blocks:
        top = (queries @ block.T).topk(min(K, len(block)), sorted=False)
        scores.append(top.values)
        positions.append(top.indices + seen)
        seen += len(block)
    top = torch.cat(scores, -1).topk(min(K, seen))
    return top.values, torch.cat(positions, -1).gather(-1, top.indices)


def check_and_time(queries: Tensor, blocks: list[Tensor]) -> None:
    corpus = torch.cat(blocks)
    scores, positions = search(queries, blocks)
    assert torch.equal(scores, search_with_torch(queries, blocks)[0])
    # torch.topk may pick any of several equal lines, so the positions are checked by their scores.
    torch.testing.assert_close(scores, (corpus[positions] * queries[:, None]).sum(-1), atol=1e-3, rtol=0)
    print("\nThe scores equal those of torch.topk.")

    ways = {"pytopk": search, "torch.topk": search_with_torch}
    title = f"{len(queries)} queries against {len(corpus)} lines in {len(blocks)} blocks"
    compare(title, {name: partial(way, queries, blocks) for name, way in ways.items()})


def read_lines(path: str, encoding: str) -> dict[int, str]:
    """The lines that are not blank, by their numbers."""
    with open(path, encoding=encoding) as file:
        return {number: line.strip() for number, line in enumerate(file, 1) if line.strip()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "file", nargs="?", help="a text with one passage a line; by default, made-up sentences"
    )
    parser.add_argument("--query", action="append", help="what to look for; may be repeated")
    parser.add_argument("--encoding", default=ENCODING, help="the file's encoding; by default, UTF-8")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2", help="a name or folder")
    parser.add_argument("--block", type=int, default=512, help="how many lines to score at a time")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(errors="replace")  # the terminal may lack some of the text's characters

    sample = dict(enumerate(map(" ".join, itertools.product(*SAMPLE_PARTS)), 1))
    try:
        text = read_lines(arguments.file, arguments.encoding) if arguments.file else sample
    except UnicodeError as error:
        parser.error(f"{arguments.file}: {error}. Name its --encoding, such as cp1252 or utf-16.")
    if not text or arguments.block < 1:
        parser.error("the file must have a line of text, and --block must be at least 1")
    numbers, lines = list(text), list(text.values())

    model = SentenceTransformer(arguments.model, device=DEVICE)
    questions = arguments.query or QUERIES
    queries = model.encode(questions, convert_to_tensor=True, normalize_embeddings=True)
    # Only the timing needs this list. Given the generator itself, `search` holds one block at a time.
    blocks = list(embed(model, lines, arguments.block))

    for question, scores, positions in zip(questions, *search(queries, blocks), strict=True):
        print(f"\n{question}")
        for score, position in zip(scores.tolist(), positions.tolist(), strict=True):
            print(f"  {score:.3f}  line {numbers[position]}: {lines[position]}")

    check_and_time(queries, blocks)
    check_and_time(blocks[0][:1024], blocks)  # many queries: the neighbours of the text's own lines


if __name__ == "__main__":
    main()
