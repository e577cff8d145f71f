"""An accumulator follows the current stream, and never waits for the GPU."""

import contextlib
import gc
import time

from support import cuda
from support.chunks import cut, fed
from support.data import make
from support.libraries import among
from support.oracle import assert_same, stable_topk

import pytopk

with_streams = among("torch-gpu", "cupy-gpu")
X, K = make((2, 240_000)), 30
PIECES = cut(X, [60_000] * 3)
EXPECTED = stable_topk(X, K)


def on_gpu(library):
    pieces = [(library.from_numpy(chunk), offset) for chunk, offset in PIECES]
    cuda.synchronize()
    return pieces


@with_streams
def test_later_streams_follow_a_stalled_one_and_the_host_does_not(library):
    pieces = on_gpu(library)
    (slow, handle), (second, _), (third, _) = (library.new_stream() for _ in range(3))
    for stall in (contextlib.nullcontext(), cuda.stalled(handle)):
        with stall:
            with library.using(slow):
                accumulator, other = fed(pieces[:2], K), fed(pieces[3:], K)
            with library.using(second):
                accumulator.update(*pieces[2])
            with library.using(third):
                accumulator.merge(other)
                result = accumulator.result()
            time.sleep(0.01)  # gives work that follows nothing the time to run ahead
        cuda.synchronize()
        assert_same(library.fetch(result), EXPECTED)
        for part in result:
            part[...] = 0  # the next round may be given the same memory
        cuda.synchronize()


@among("cupy-gpu")
def test_each_chunk_may_come_on_a_stream_that_is_then_dropped(library):
    accumulator = pytopk.Accumulator(K)
    for piece in on_gpu(library):
        with library.using(library.new_stream()[0]):
            accumulator.update(*piece)
        gc.collect()
    assert_same(library.fetch(accumulator.result()), EXPECTED)


@with_streams
def test_one_buffer_may_carry_every_chunk(library):
    pieces, accumulator = on_gpu(library), pytopk.Accumulator(K)
    buffer = library.from_numpy(PIECES[0][0])
    for chunk, _ in pieces:
        buffer[...] = chunk
        accumulator.update(buffer)
    assert_same(library.fetch(accumulator.result()), EXPECTED)


@among("torch-gpu")
def test_a_whole_accumulation_replays_in_a_graph(library):
    torch = library.module
    x, graph = library.from_numpy(-X), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = fed([(chunk, None) for chunk in x.split(60_000, -1)], K).result()
    x.neg_()
    graph.replay()
    assert_same(library.fetch(result), EXPECTED)
