"""Calls are ordered on the right stream, and never wait for the GPU."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import cuda, libraries
from support.data import make
from support.devices import ROUTES, applicable, following
from support.layouts import POISON, is_poison, poisoned
from support.libraries import among
from support.oracle import assert_same, stable_topk

import pytopk

with_streams = among("torch-gpu", "cupy-gpu")
X, K = make((2, 60_000)), 16
EXPECTED = stable_topk(X, K)
WITH_SCRATCH = {"strategy": "grid"}


def rehearsed(handle, work):
    """Runs `work` to load kernels and fill caches, then again while the stream is stalled."""
    work(contextlib.nullcontext)
    cuda.synchronize()
    return work(lambda: cuda.stalled(handle))


def behind_a_slow_producer(address, handle, call):
    """Makes `call` while the copy of X to `address` is held up on the stream `handle`."""
    data = cuda.Mirror(X)

    def work(stall):
        cuda.call("cuMemsetD8", address, 0, X.nbytes)
        cuda.synchronize()
        with stall():
            cuda.call("cuMemcpyDtoDAsync", address, data.address(), X.nbytes, cuda.driver().CUstream(handle))
            result = call()
            time.sleep(0.01)  # gives work on a wrong stream the time to run ahead
        cuda.synchronize()
        return result

    return rehearsed(handle, work)


@pytest.fixture(params=["torch", "cupy", "CUstream", "protocol", "integer"])
def given_stream(request):
    """A stream in one of the forms that `stream=` takes, and its handle."""
    if request.param in ("torch", "cupy"):
        yield libraries.load(f"{request.param}-gpu").new_stream()
    else:
        stream = cuda.Stream()
        yield (
            {"CUstream": stream.raw, "protocol": stream, "integer": stream.handle}[request.param],
            stream.handle,
        )


@with_streams
def test_every_route_follows_the_current_stream_without_waiting(library):
    stream, handle = library.new_stream()
    x = library.from_numpy(X)
    for route in applicable(ROUTES, x, K):
        with following(route) as name, library.using(stream):
            result = behind_a_slow_producer(library.address(x), handle, lambda: pytopk.topk(x, K))
        assert_same(library.fetch(result), EXPECTED, name)


@with_streams
def test_a_given_stream_is_ordered_after_the_producer(library, given_stream):
    producer, handle = library.new_stream()
    x = library.from_numpy(X)
    with following(WITH_SCRATCH), library.using(producer):
        result = behind_a_slow_producer(
            library.address(x), handle, lambda: pytopk.topk(x, K, stream=given_stream[0])
        )
    assert_same(library.fetch(result), EXPECTED)


@pytest.mark.parametrize("give_stream", [False, True])
def test_the_stream_in_an_array_interface_is_honoured(give_stream):
    producer, consumer = cuda.Stream(), cuda.Stream()
    source = cuda.Mirror(X)
    x = source.export()
    x.__cuda_array_interface__["stream"] = producer.handle
    out = [cuda.Mirror(poisoned(part.shape, part.dtype)) for part in EXPECTED]
    options = {"out": tuple(mirror.export() for mirror in out), "stream": consumer if give_stream else None}
    with following(WITH_SCRATCH):
        behind_a_slow_producer(source.address(), producer.handle, lambda: pytopk.topk(x, K, **options))
    assert_same([mirror.download() for mirror in out], EXPECTED)


@with_streams
def test_a_busy_allocator_cannot_reuse_what_a_given_stream_still_needs(library, given_stream):
    stream, handle = given_stream
    other, other_handle = library.new_stream()
    x = library.from_numpy(X)

    def work(stall):
        sizes = [pytopk.explain(x, K).scratch_bytes, *(part.nbytes for part in EXPECTED)] * 4
        with stall(), library.using(other):
            pytopk.topk(x, K, largest=False, stream=stream)  # dropped at once, outputs too
            result = pytopk.topk(x, K, stream=stream)
            bystanders = [library.empty_bytes(size) for size in sizes]
            for bystander, size in zip(bystanders, sizes, strict=True):
                cuda.call(
                    "cuMemsetD8Async",
                    library.address(bystander),
                    POISON,
                    size,
                    cuda.driver().CUstream(other_handle),
                )
            time.sleep(0.01)  # lets the bystanders be written first
        cuda.synchronize()
        return result, bystanders

    cuda.synchronize()
    with following(WITH_SCRATCH):
        result, bystanders = rehearsed(handle, work)
    assert_same(library.fetch(result), EXPECTED)
    assert all(is_poison(library.to_numpy(bystander)) for bystander in bystanders)


@among("torch-gpu")
def test_a_dropped_input_lasts_until_a_given_stream_has_read_it(library):
    stream, handle = library.new_stream()
    x = library.from_numpy(X)

    def work(stall):
        with stall():
            result = pytopk.topk(x.clone(), K, stream=stream)
            bystanders = [library.module.zeros_like(x) for _ in range(4)]
            time.sleep(0.01)  # lets them be written first
        cuda.synchronize()
        return result, bystanders

    result, _ = rehearsed(handle, work)
    assert_same(library.fetch(result), EXPECTED)


@among("torch-gpu")
@pytest.mark.parametrize(
    ("route", "calls"),
    [({}, 100_000), ({"strategy": "grid"}, 8000), ({"strategy": "grid", "fault": "too_few"}, 1000)],
    ids=["default", "grid", "fallback"],
)
def test_many_calls_from_several_threads_on_a_busy_gpu(library, route, calls):
    torch, threads, batch, k = library.module, 4, 250, 50

    def count_wrong(seed):
        host = make((8, 2**18), seed=seed)
        with torch.cuda.stream(torch.cuda.Stream()):
            x = library.from_numpy(host)
            expected = [library.from_numpy(part) for part in pytopk.reference.topk(host, k)]
            results = [part.new_empty((batch, *part.shape)) for part in expected]
            outs = list(zip(*results, strict=True))
            ballast = torch.ones(2**25, device=x.device)
            wrong = 0
            for _ in range(calls // threads // batch):
                ballast.sin_()
                for out in outs:
                    pytopk.topk(x, k, out=out)
                for got, want in zip(results, expected, strict=True):
                    wrong += (got != want).sum()
                    got.fill_(-1)
            return int(wrong)

    with following(route), ThreadPoolExecutor(threads) as pool:
        assert list(pool.map(count_wrong, range(threads))) == [0] * threads
