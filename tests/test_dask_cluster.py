"""topk on worker processes of dask.distributed, on loopback."""

import os
from ast import literal_eval
from collections import Counter

import numpy as np
import pytest
from support import libraries
from support.data import BFLOAT16, make
from support.lazy import da, dask, every_block, watched
from support.oracle import Ranking, assert_same, stable_topk

import pytopk

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    addresses = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **addresses) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def logged(x, chunks, log, fatal_read=None):
    """Appends each read to a file. The process that makes the read with the given number dies of it."""

    def note(block):
        with log.open("a") as file:
            file.write(f"{block}\n")
        if fatal_read is not None and len(log.read_text().splitlines()) >= fatal_read:
            try:
                log.with_suffix(".died").touch(exist_ok=False)
            except FileExistsError:
                return
            os._exit(1)

    return watched(x, chunks, note)


def blocks_read(log):
    return [literal_eval(line) for line in log.read_text().splitlines()]


@pytest.mark.parametrize("axis", [None, 1])
def test_each_chunk_is_read_once(client, tmp_path, axis):
    x = make((6, 4000), BFLOAT16, "specials")
    source = logged(x, (4, 130), tmp_path / "reads")
    (result,) = dask.compute(pytopk.topk(source, 200, axis), scheduler=client)
    assert_same(result, stable_topk(x, 200, axis))
    assert sorted(blocks_read(tmp_path / "reads")) == every_block(source)


@libraries.among("numpy", "cupy-gpu")
def test_chunks_on_different_workers(client, library):
    x, lengths, ids = make((3, 900), kind="two_values"), np.array([900, 5, 500]), -np.arange(900)
    halves = [
        client.persist(da.from_array(library.from_numpy(half), (3, 50), asarray=False), workers=[worker])
        for half, worker in zip(np.split(x, 2, 1), client.nthreads(), strict=True)
    ]
    options = {"lengths": library.from_numpy(lengths), "ids": library.from_numpy(ids)}
    (result,) = dask.compute(pytopk.topk(da.concatenate(halves, 1), 70, **options), scheduler=client)
    assert_same(library.fetch(result), Ranking(x, -1, lengths).topk(70, ids))


def test_the_progress_bar_and_the_dashboard_see_the_tasks(client, capsys):
    with distributed.get_task_stream(client) as stream:
        result = client.persist(list(pytopk.topk(da.arange(400, chunks=10), 3)))
        distributed.progress(result, notebook=False)
    assert "100% Completed" in capsys.readouterr().out
    names = Counter(dask.utils.key_split(task["key"]) for task in stream.data)
    assert (names["arange-topk-chunk"], names["topk-merge"], names["topk-finish"]) == (40, 3, 1)


def test_a_worker_dies_midway(client, tmp_path):
    x = make(8000, kind="two_values")
    source = logged(x, 100, tmp_path / "reads", fatal_read=40)
    (result,) = dask.compute(pytopk.topk(source, 300), scheduler=client)
    assert_same(result, stable_topk(x, 300))
    assert (tmp_path / "reads.died").exists()
    assert len(blocks_read(tmp_path / "reads")) > source.npartitions
    client.wait_for_workers(2)
