"""Dask arrays for tests. Importing this skips a module where Dask is missing."""

import itertools

import pytest

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")


def watched(x, chunks, on_read):
    """A Dask array that calls `on_read` with the number of each chunk as it is read."""

    def read(chunk, block_id):
        on_read(block_id)
        return chunk

    source = da.from_array(x, chunks)
    return source.map_blocks(read, meta=source._meta)


def unreadable(x, chunks):
    return watched(x, chunks, lambda block: pytest.fail(f"chunk {block} was read"))


def every_block(array):
    return list(itertools.product(*map(range, array.numblocks)))


def computed(result, **options):
    return dask.compute(result, **{"scheduler": "synchronous"} | options)[0]
