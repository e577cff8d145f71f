"""The examples of the README, the manual and the docstrings run, and print what they show.

A page's blocks run in order and share their names: `pycon` blocks as doctests, `python` blocks as they are.
The line `<!-- gpu -->` above a block says that it needs a GPU. A block under `<!-- from PATH -->` is not
run, but must stand in that file.
"""

import contextlib
import doctest
import re
from pathlib import Path

import pytest
import threadpoolctl

import pytopk

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(
    r"^(?:<!-- (?:(?P<gpu>gpu)|from (?P<source>\S+)) -->\s+)?```(?P<form>python|pycon)\n(?P<code>.*?)^```",
    re.M | re.S,
)
PAGES = {
    page: list(BLOCK.finditer(page.read_text("utf-8")))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
IMPORT = re.compile(r"^(?:>>> )?(?:import|from) (\w+)", re.M)
# What torchrun sets for a group of one on loopback. With port 0, the system picks a free one.
ONE_RANK = {"RANK": 0, "LOCAL_RANK": 0, "WORLD_SIZE": 1, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 0}


def runs_of_pages():
    for page, found in PAGES.items():
        blocks = [block for block in found if not block["source"]]
        on_cpu = [block for block in blocks if not block["gpu"]]
        if on_cpu:
            yield pytest.param(page, on_cpu, id=page.stem)
        if on_cpu != blocks:
            yield pytest.param(page, blocks, id=f"{page.stem}-gpu", marks=pytest.mark.gpu)


def run_doctest(text, names, source, line=0):
    examples = doctest.DocTestParser().get_doctest(text, {}, source, source, line)
    examples.globs = names  # not a copy, so that later blocks see what this one defines
    outcome = doctest.DocTestRunner(verbose=False).run(examples, clear_globs=False)
    assert outcome.attempted > 0
    assert outcome.failed == 0


@pytest.mark.parametrize(("page", "blocks"), list(runs_of_pages()))
def test_a_page_prints_what_it_shows(page, blocks, tmp_path, monkeypatch):
    modules = {name: pytest.importorskip(name) for block in blocks for name in IMPORT.findall(block["code"])}
    monkeypatch.chdir(tmp_path)
    for variable, value in (ONE_RANK | {"NCCL_SOCKET_IFNAME": "lo"}).items():
        monkeypatch.setenv(variable, str(value))
    names = {"__name__": "__main__"}
    with contextlib.ExitStack() as stack:
        stack.enter_context(threadpoolctl.threadpool_limits())  # restores what a page sets
        if "torch" in modules:  # the default backend takes half a minute to start
            stack.enter_context(modules["torch"].compiler.set_stance(force_backend="aot_eager"))
        for block in blocks:
            line = block.string.count("\n", 0, block.start("code"))
            if block["form"] == "pycon":
                run_doctest(block["code"], names, str(page), line)
            else:
                exec(compile("\n" * line + block["code"], page, "exec"), names)


def test_excerpts_stand_in_their_files():
    for blocks in PAGES.values():
        for block in blocks:
            if block["source"]:
                assert block["code"] in (ROOT / block["source"]).read_text("utf-8")


@pytest.mark.parametrize("name", [name for name in pytopk.__all__ if ">>>" in getattr(pytopk, name).__doc__])
def test_a_docstring_prints_what_it_shows(name):
    run_doctest(getattr(pytopk, name).__doc__, {}, name)
