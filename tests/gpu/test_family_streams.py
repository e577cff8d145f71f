"""The selection family never waits for the GPU, follows streams, and replays in graphs."""

import numpy as np
import pytest
from support import cuda
from support.calls import CALLS, DIFFERENTIABLE, assert_equal_parts, each_of, parts
from support.libraries import among

import pytopk

N = 70_001
with_streams = among("torch-gpu", "cupy-gpu")


def refill(library, arrays, inputs):
    cuda.synchronize()
    for array, host in zip(arrays, inputs, strict=True):
        cuda.call("cuMemcpyHtoD", library.address(array), host.ctypes.data, host.nbytes)
    cuda.synchronize()


def while_stalled(handle, work):
    work()  # fills the allocator's cache
    cuda.synchronize()
    with cuda.stalled(handle):
        return work()


@with_streams
@each_of(CALLS)
def test_a_call_does_not_wait(library, call):
    stream, handle = library.new_stream()
    inputs = call.inputs(N)
    with library.using(stream):
        arrays = list(map(library.from_numpy, inputs))
        result = while_stalled(handle, lambda: call.function(*arrays))
    assert_equal_parts(library, result, call.function(*inputs))


@with_streams
def test_a_k_on_the_host_does_not_wait(library):
    stream, handle = library.new_stream()
    x, ks = CALLS["kthvalue_each"].inputs(N)
    with library.using(stream):
        placed = library.from_numpy(x)
        result = while_stalled(handle, lambda: pytopk.kthvalue(placed, ks.copy()))
    assert_equal_parts(library, result, pytopk.kthvalue(x, ks))


@with_streams
def test_a_given_stream_is_ordered_after_the_producer_of_the_lengths(library):
    (producer, handle), (consumer, _) = library.new_stream(), library.new_stream()
    x, ks, lengths = CALLS["mask_each"].inputs(N)
    *placed, late, source = map(library.from_numpy, (x, ks, np.zeros_like(lengths), lengths))
    pytopk.topk_mask(*placed, lengths=late, stream=consumer)
    cuda.synchronize()
    with library.using(producer), cuda.stalled(handle):
        copy = library.address(late), library.address(source), lengths.nbytes
        cuda.call("cuMemcpyDtoDAsync", *copy, cuda.driver().CUstream(handle))
        result = pytopk.topk_mask(*placed, lengths=late, stream=consumer)
    assert_equal_parts(library, result, pytopk.topk_mask(x, ks, lengths=lengths))


@among("torch-gpu")
def test_gradients_flow_through_a_given_stream(library):
    stream, _ = library.new_stream()
    x = library.from_numpy(CALLS["topk"].inputs(N)[0]).requires_grad_()
    values = pytopk.topk(x, 5, stream=stream).values
    stream.synchronize()
    values.sum().backward()
    assert library.module.equal(x.grad, pytopk.topk_mask(x, 5).float())


@among("torch-gpu")
@each_of({name: call for name, call in CALLS.items() if name != "topk_none"})
def test_a_torch_graph_replays_on_new_inputs(library, call):
    torch = library.module
    arrays = list(map(library.from_numpy, call.inputs(N)))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = call.function(*arrays)
    for seed, kind in enumerate(["normal", "equal", "mostly_nan"], 1):
        inputs = call.inputs(N, seed, kind=kind)
        refill(library, arrays, inputs)
        graph.replay()
        assert_equal_parts(library, result, call.function(*inputs))


@among("torch-gpu")
def test_a_graph_holds_the_backward_pass(library):
    torch, call = library.module, DIFFERENTIABLE["lengths"]
    x, lengths = map(library.from_numpy, call.inputs(N))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        values = parts(call.function(x.requires_grad_(), lengths))[0]
        (grad,) = torch.autograd.grad(values, x, torch.ones_like(values))
    inputs = call.inputs(N, seed=1)
    refill(library, (x, lengths), inputs)
    graph.replay()
    assert_equal_parts(library, grad, pytopk.topk_mask(inputs[0], 3, lengths=inputs[1]).astype(np.float32))


@among("cupy-gpu")
@each_of({name: CALLS[name] for name in ("ids", "mask_each", "segment_ids")})
def test_a_cupy_graph_owns_its_temporaries(library, call):
    stream, _ = library.new_stream()
    with stream:
        arrays = list(map(library.from_numpy, call.inputs(N)))
        call.function(*arrays)  # fills CuPy's pool
        stream.begin_capture()
        try:
            result = call.function(*arrays)
        finally:
            graph = stream.end_capture()
        bystanders = [library.module.zeros(256 << power, np.uint8) for power in range(12) for _ in range(4)]
        inputs = call.inputs(N, seed=1)
        refill(library, arrays, inputs)
        graph.launch(stream)
    cuda.synchronize()
    assert_equal_parts(library, result, call.function(*inputs))
    assert not any(library.to_numpy(bystander).any() for bystander in bystanders)


@among("torch-gpu")
@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
def test_a_graph_refuses_a_k_on_the_host(library):
    x, ks = CALLS["kthvalue_each"].inputs()
    placed, graph = library.from_numpy(x), library.module.cuda.CUDAGraph()
    with library.module.cuda.graph(graph), pytest.raises(ValueError, match="k is an array on the host"):
        pytopk.kthvalue(placed, ks)
