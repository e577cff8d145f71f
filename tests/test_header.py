"""The block-level CUDA header as it is installed. These tests need no GPU."""

import re
from pathlib import Path

import pytest
from support.nvcc import ROUTER, CompileError, compiled, header_kernels, needs_nvcc

import pytopk


def test_the_header_finds_all_its_parts_under_one_name():
    folder = Path(pytopk.get_include())
    assert [path.name for path in folder.iterdir()] == ["pytopk"]
    assert (folder / "pytopk" / "block.cuh").is_file()
    for header in folder.rglob("*.*"):
        for included in re.findall(r'#include "(.+)"', header.read_text()):
            assert (folder / included).is_file(), f"{header.name} includes {included}"


@needs_nvcc
def test_the_router_compiles_beside_folders_named_like_ours(tmp_path):
    (tmp_path / "common").mkdir()
    (tmp_path / "common" / "key.h").write_text("#error the user's own header")
    assert b".entry route" in compiled(ROUTER.read_text(), "-ptx", "-arch=sm_75", "-I", tmp_path)


@needs_nvcc
def test_what_is_not_supported_says_so():
    shapes = {"threads": ("float", 96, 4), "items": ("float", 64, 17), "key": ("float2", 64, 4)}
    with pytest.raises(CompileError) as error:
        compiled(header_kernels(shapes), "-ptx")
    for message in ("a block has 32, 64", "a thread holds 1 to 16 items", "a key is a float"):
        assert message in str(error.value)
