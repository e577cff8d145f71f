"""The examples on real work, at small sizes. Each also checks its own answer against the usual way.

The tests named "pretrained" download their models: without a network, pass -k "not pretrained".
"""

import functools
import importlib
import re
import sys
from pathlib import Path

import pytest

LINES = ["The café opens at six.", "", "A storm sank the boat.", "Interest rates rose again.", ""]


@pytest.fixture
def example(torch, monkeypatch):
    """Imports an example, whose timings are cut to one call."""
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "examples")
    monkeypatch.setattr("stopwatch.TURNS", 1)
    monkeypatch.setattr("stopwatch.TURN_SECONDS", 0)
    return importlib.import_module


@pytest.fixture
def run(example, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        example(name).main()
        printed = capsys.readouterr().out
        assert re.search(r"pytopk +[\d.]+ ms.*\n +torch.topk +[\d.]+ ms", printed)
        return printed

    return run


@pytest.fixture
def sampling(example):
    pytest.importorskip("transformers")
    return example("sampling")


@pytest.fixture
def search(example):
    pytest.importorskip("sentence_transformers")
    return example("semantic_search")


def test_pretrained_gpt2_continues_a_prompt(sampling, run):
    printed = run("sampling", "One, two, three, four, five, six,", "--steps", 2)
    by_top_k, by_top_p = printed.split("top_p:")
    assert "' seven,'" in by_top_k
    assert "' seven,'" in by_top_p


@pytest.mark.parametrize("spread", [0, 0.1, 3, 100])
def test_top_p_finds_a_nucleus_of_any_size(sampling, torch, spread):
    logits = spread * torch.randn(3, 5003, generator=torch.Generator().manual_seed(0))
    weights, tokens = sampling.top_p(logits)
    for row, kept, chosen in zip(logits.softmax(-1).double(), weights > 0, tokens, strict=True):
        mass = row[chosen[kept]]
        assert mass[:-1].sum() < sampling.P <= mass.sum()
        assert torch.equal(mass, row.sort(descending=True).values[: len(mass)])


def test_pretrained_search_finds_a_line_by_its_meaning(search, run, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("\n".join(LINES), encoding="utf-8")
    printed = run("semantic_search", path, "--query", "a shipwreck", "--block", 1)
    assert re.search(r"a shipwreck\n +[\d.]+ +line 3: A storm sank the boat.", printed)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", " \n"])
@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig"])
def test_search_reads_text_as_editors_save_it(search, tmp_path, newline, saved_as):
    path = tmp_path / "notes.txt"
    path.write_bytes(newline.join(LINES).encode(saved_as))
    assert search.read_lines(path, search.ENCODING) == {1: LINES[0], 3: LINES[2], 4: LINES[3]}


@pytest.mark.parametrize(
    ("content", "advice"),
    [(LINES[0].encode("cp1252"), "Name its --encoding"), (b" \n\n", "must have a line of text")],
)
def test_search_says_why_it_cannot_read_a_file(search, run, tmp_path, capsys, content, advice):
    path = tmp_path / "notes.txt"
    path.write_bytes(content)
    with pytest.raises(SystemExit):
        run("semantic_search", path)
    assert advice in capsys.readouterr().err


def test_the_router_learns(torch, run, monkeypatch):
    # The same graphs, without the wait for a C++ compiler.
    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend="aot_eager"))
    printed = run("expert_router", "--tokens", 256)
    first, *_, last = map(float, re.findall(r"^ +\d+ +([\d.]+)", printed, re.MULTILINE))
    assert last < first / 2


def test_sparse_gradients_train(run):
    printed = run("sparse_gradients", "--width", 512)
    first, *_, last = map(float, re.findall(r"loss ([\d.]+)", printed))
    assert last < first * 0.8
