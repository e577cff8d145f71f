"""Arrays in mapped files."""

import itertools
import mmap
import sys

import numpy as np
import pytest
from support.data import make
from support.oracle import assert_same, stable_topk
from support.process import run_python

import pytopk
from pytopk import _testing
from pytopk._tiles import files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="files are paged by hand on Linux alone")

SHAPE = (1100, 4096)  # of float32, just enough to be paged


def mapped_bytes(path):
    """How much of the file this process has resident."""
    with open("/proc/self/smaps") as maps:
        entries = maps.read().split(f"{path}\n")[1:]
    return sum(int(entry.split("Rss:")[1].split()[0]) for entry in entries) * 1024


@pytest.fixture(scope="module")
def data():
    return make(SHAPE).astype(">f4")


@pytest.fixture
def path(tmp_path, data):
    np.save(tmp_path / "scores.npy", data)
    yield tmp_path / "scores.npy"
    (tmp_path / "scores.npy").unlink()


def from_bare_map(path):
    with open(path, "rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return np.frombuffer(mapping, ">f4", offset=len(mapping) - 4 * SHAPE[0] * SHAPE[1]).reshape(SHAPE)


VIEWS = {
    "whole": lambda x: x,
    "plain": np.asarray,
    "fortran": lambda x: x.T,
    "backwards": lambda x: x[::-1, ::-3],
    "narrow": lambda x: np.asarray(x)[1:, 5:50],
    "sparse": lambda x: x[::7],
}


@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views_of_a_map_leave_nothing_resident(path, data, view, target):
    for axis in (0, 1, None):
        x = view(np.load(path, mmap_mode="r") if axis else from_bare_map(path))
        with _testing.forced(tile_bytes=3 << 20):
            result = pytopk.topk(x, 5, axis, device=target)
        assert_same(result, pytopk.topk(view(data), 5, axis))
        assert mapped_bytes(path) <= 4 << 20  # the system maps a page's neighbours with it


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_second_call_leaves_only_a_cached_file_mapped(path, data, is_cached, monkeypatch):
    reads = itertools.count(step=0 if is_cached else 1)  # the real count is that of the whole process
    monkeypatch.setattr(files, "_disk_reads", lambda: next(reads))
    x = np.load(path, mmap_mode="r")
    pytopk.topk(x, 5)
    assert mapped_bytes(path) < x.nbytes / 4
    assert_same(pytopk.topk(x, 5), pytopk.topk(data, 5))
    assert (mapped_bytes(path) >= x.nbytes) == is_cached


@pytest.mark.parametrize("mode", ["c", "r+", "bare private", "bare anonymous"])
def test_changes_to_a_map_survive(path, data, mode):
    if mode in ("c", "r+"):
        x = np.asarray(np.load(path, mmap_mode=mode))
    else:
        with open(path, "rb") as file:
            mapping = mmap.mmap(file.fileno() if "private" in mode else -1, data.nbytes, mmap.MAP_PRIVATE)
        x = np.frombuffer(mapping, data.dtype).reshape(SHAPE)
    changed = -data.astype("f4")
    x[...] = changed
    assert_same([part[:9] for part in pytopk.topk(x, 5)], stable_topk(changed[:9].astype(x.dtype), 5))
    assert (x == changed).all()


WITH_A_TENTH_OF_THE_MEMORY = """
import resource, sys
import numpy as np
import pytopk

def status(name):
    with open("/proc/self/status") as lines:
        return int(lines.read().split(name + ":")[1].split()[0]) * 1024

pytopk.set_num_threads(1)
limit = status("VmData") + (16 << 20)
shape = (-(-max(10 * limit, 1 << 29) // 8 // 8192), 8192)
x = np.lib.format.open_memmap(sys.argv[1], "w+", "f8", shape)  # a file of holes, which takes no disk
x[shape[0] - 1, 7], x[3, 8000] = 2, 1
del x
resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
resident = status("VmHWM")

def top(view, axis):
    return pytopk.topk(view(np.load(sys.argv[1], mmap_mode="r")), 3, axis).indices

assert top(np.asarray, 1)[3].tolist() == [8000, 0, 1]
assert top(np.asarray, 0)[:, 7].tolist() == [shape[0] - 1, 0, 1]
assert top(np.transpose, None).tolist() == [8 * shape[0] - 1, 8000 * shape[0] + 3, 0]
print(status("VmHWM") - resident)
"""


def test_a_file_of_ten_times_the_memory_limit(tmp_path):
    path = tmp_path / "holes.npy"
    growth = run_python("-c", WITH_A_TENTH_OF_THE_MEMORY, path, OPENBLAS_NUM_THREADS="1")
    assert int(growth) < 1.2 * files.BUDGET.tile_bytes < path.stat().st_size / 3
    path.unlink()
