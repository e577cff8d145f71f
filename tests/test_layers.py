"""Imports and includes run one way."""

import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]

# From the bottom up. A module lies in the layer that names it, or else its package.
LAYERS = [
    "_core", "_include", "_threads", "_tiles", "_cuda", "_devices", "_jax", "_adapters", "_request",
    "_torch.stand_ins", "_selection", "_torch", "_adapters.torch_tensors", "_beyond", "_dask", "compat",
    "reference", "_testing", "__main__", "",
]  # fmt: skip
# A lower layer loads these when it first meets a library's arrays, so only inside a function.
PLUG_INS = {
    ("_adapters", "_adapters.torch_tensors"),
    ("_request", "_dask.graph"),
    ("_torch.stand_ins", "_torch.compiling"),
}
IMPORT = re.compile(r"^( *)(?:from pytopk([\w.]*) c?import (\([^)]*|.*)|c?import pytopk([\w.]*))", re.M)


def module_name(path):
    return (
        ".".join(path.relative_to(ROOT / "pytopk").with_suffix("").parts).removesuffix("__init__").strip(".")
    )


def imports():
    """Each (importer, imported), cimports and lazy imports included, but for the loading of plug-ins."""
    paths = [path for suffix in ("py", "pyx", "pxd") for path in (ROOT / "pytopk").rglob(f"*.{suffix}")]
    modules = set(map(module_name, paths))
    for path in paths:
        for indent, source, names, whole in IMPORT.findall(path.read_text()):
            for name in names.strip("(").split(","):
                member = f"{source}.{name.split()[0]}".strip(".") if name.strip() else None
                edge = module_name(path), member if member in modules else (source or whole).strip(".")
                if not (indent and edge in PLUG_INS):
                    yield edge


def layer_of(module):
    return LAYERS.index(module if module in LAYERS else module.partition(".")[0])


def test_no_module_imports_a_higher_layer():
    edges = set(imports())
    assert {("_request", "_core.rules"), ("_tiles.files", "_core.engine")} <= edges
    assert [(user, used) for user, used in edges if layer_of(user) < layer_of(used)] == []


def test_no_imports_form_a_cycle():
    graph = graphlib.TopologicalSorter()
    for user, used in imports():
        graph.add(user, used)
    assert "_selection" in graph.static_order()  # which raises at a cycle


def test_the_devices_share_only_the_common_code():
    for folder in ("common", "cpu", "cuda"):
        texts = [path.read_text() for path in (ROOT / "src" / folder).rglob("*.*")]
        included = {name for text in texts for name in re.findall(r'^#include "(\w+)/', text, re.M)}
        assert included == {"common", folder}
