"""PyTorch's autograd, torch.func and torch.compile."""

import copy
import functools

import numpy as np
import pytest
from support.calls import (
    CALLS,
    DIFFERENTIABLE,
    assert_equal_parts,
    each_of,
    finite_values,
    jacobian,
    parts,
    stacked,
    ways_to_map,
)
from support.data import make
from support.libraries import among
from support.process import run_python

import pytopk

torch = pytest.importorskip("torch")
pytestmark = among("torch", "torch-gpu")


@pytest.fixture(autouse=True)
def forget_compilations():
    yield
    torch.compiler.reset()


def tensors(library, inputs, requires_grad=False):
    x, *others = map(library.from_numpy, inputs)
    return x.requires_grad_(requires_grad), *others


def detached(result):
    return pytopk.TopK(*(part.detach() for part in result)) if isinstance(result, tuple) else result.detach()


def jit_trace(function, examples):
    """PyTorch 2.16 drops the public name, and keeps the tracer for its older ONNX exporter."""
    return torch.jit._trace.trace(function, examples)


def compiled(function, backend="aot_eager"):
    return torch.compile(function, fullgraph=True, dynamic=True, backend=backend)


@each_of(CALLS)
def test_requiring_grad_changes_no_result(library, call):
    inputs = call.inputs(kind="specials")
    result = call.function(*tensors(library, inputs, True))
    assert parts(result)[0].requires_grad == (call in DIFFERENTIABLE.values())
    assert_equal_parts(library, detached(result), call.function(*inputs))


@each_of(DIFFERENTIABLE)
def test_first_and_second_derivatives(library, call):
    inputs = tensors(library, call.inputs(4, dtype="float64"), True)
    values = finite_values(call, torch.where)
    assert torch.autograd.gradcheck(values, inputs, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(
        lambda *inputs: values(*inputs) ** 2, inputs, check_fwd_over_rev=True, fast_mode=True
    )


@each_of(DIFFERENTIABLE)
def test_jacobians_by_torch_func(library, call):
    inputs = call.inputs()
    for transform in (torch.func.jacrev, torch.func.jacfwd):
        found = transform(finite_values(call, torch.where))(*tensors(library, inputs))
        np.testing.assert_array_equal(found.cpu(), jacobian(call, *inputs))


def test_gradients_go_by_position_among_ties(library):
    x = torch.full((5,), torch.nan, device=library.device, requires_grad=True)
    pytopk.topk(x, 2, ids=torch.arange(5, 0, -1, device=library.device)).values.sum().backward()
    assert x.grad.tolist() == [1, 1, 0, 0, 0]


def test_the_input_may_change_before_the_backward_pass(library):
    x = torch.tensor([1.0, 3.0, 2.0], device=library.device, requires_grad=True)
    scores = x * 2
    values, indices = pytopk.topk(scores, 1)
    scores.scatter_(0, indices, 0)
    values.sum().backward()
    assert x.grad.tolist() == [0, 2, 0]


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "uint64"])
def test_ids_keep_their_type_under_autograd(library, dtype):
    x, lengths, _ = CALLS["ids"].inputs()
    inputs = x, lengths, np.iinfo(dtype).max - np.arange(1, 10, dtype=dtype)
    result = CALLS["ids"].function(*tensors(library, inputs, True))
    assert_equal_parts(library, detached(result), CALLS["ids"].function(*inputs))


def test_k_may_be_a_list_under_autograd(library):
    x = torch.tensor([[1.0, 3.0], [5.0, 4.0]], device=library.device, requires_grad=True)
    pytopk.kthvalue(x, [2, 1]).values.sum().backward()
    assert x.grad.tolist() == [[0, 1], [0, 1]]


def test_gradients_pass_through_another_device(library):
    x = torch.tensor([1.0, 3.0, 2.0], device=library.device, requires_grad=True)
    pytopk.topk(x, 2, device="cpu" if library.on_gpu else "auto").values.sum().backward()
    assert x.grad.tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"k": 11}, ValueError),
        ({"k": 2.0}, TypeError),
        ({"axis": 2}, np.exceptions.AxisError),
        ({"nan": 3}, ValueError),
        ({"largest": None}, ValueError),
        ({"device": "tpu"}, ValueError),
        ({"ids": torch.ones(3, dtype=torch.int64)}, ValueError),
        ({"lengths": torch.ones(4)}, TypeError),
        ({"out": (torch.empty(4, 2), torch.empty(4, 2, dtype=torch.int64))}, ValueError),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else "",
)
def test_errors_are_the_same_under_autograd(library, changes, error):
    (x,) = tensors(library, [make((4, 10))], True)
    with pytest.raises(error, match=next(iter(changes))):
        pytopk.topk(x, **{"k": 2} | changes)


def test_out_is_refused_only_while_a_gradient_is_needed(library):
    (x,) = tensors(library, [make(10)], True)
    out = pytopk.topk(x.detach(), 2, largest=False)
    with pytest.raises(ValueError, match=r"out\[0\] requires grad"):
        pytopk.topk(x.detach(), 2, out=(out.values.clone().requires_grad_(), out.indices))
    with torch.no_grad():
        assert_equal_parts(library, pytopk.topk(x, 2, out=out), pytopk.topk(make(10), 2))


def test_the_reference_never_drops_a_gradient(library):
    with pytest.raises(ValueError, match="requires grad"):
        pytopk.reference.topk(*tensors(library, [make(10)], True), 2)


@each_of(CALLS)
def test_vmap(library, call):
    for mapped in ways_to_map(call):
        inputs, expected = stacked(call, 3, mapped)
        in_dims = tuple(-1 if each else None for each in mapped)
        assert_equal_parts(library, torch.vmap(call.function, in_dims)(*tensors(library, inputs)), expected)


def test_a_call_on_what_vmap_does_not_map(library):
    x, scales = tensors(library, [make(9), np.ones(3, np.float32)], True)
    torch.vmap(lambda scale: pytopk.topk(x, 2).values * scale)(scales).sum().backward()
    assert torch.equal(x.grad, 3.0 * pytopk.topk_mask(x, 2))


@pytest.mark.parametrize("dim", [0, 1])
def test_a_mapped_input_that_an_inner_transform_does_not_follow(library, dim):
    (x,) = tensors(library, [make((3, 5))])

    def slope(row):
        return torch.func.grad(lambda scale: pytopk.topk(row, 1).values.sum() * scale)(x[0, 0])

    assert torch.equal(torch.vmap(slope, dim)(x), x.amax(1 - dim))


def test_nested_vmap_under_autograd(library):
    (x,) = tensors(library, [make((9, 3, 4, 2))], True)
    values, indices = torch.vmap(torch.vmap(lambda x: pytopk.topk(x, 2, 0), 1, 1), 3, 3)(x)
    assert torch.equal(indices, pytopk.topk(x, 2, 0).indices)
    values.sum().backward()
    assert torch.equal(x.grad, pytopk.topk_mask(x, 2, 0).float())


def test_changed_indices_never_give_a_wrong_gradient(library):
    values, indices = pytopk.kthvalue(*tensors(library, [make((2, 9))], True), 2)
    indices.zero_()
    with pytest.raises(RuntimeError, match="inplace operation"):
        values.sum().backward()


@pytest.mark.parametrize("order", ["inside", "outside"])
def test_functionalize(library, order):
    def best_after_a_write(x):
        return pytopk.topk(x.clone().mul_(2), 2).values.sum()

    functionalize, grad = torch.func.functionalize, torch.func.grad
    x = library.from_numpy(np.float32([1, 2, 3]))
    assert functionalize(best_after_a_write)(x).item() == 10
    outer, inner = (grad, functionalize) if order == "inside" else (functionalize, grad)
    assert outer(inner(best_after_a_write))(x).tolist() == [0, 2, 2]


def test_vmap_over_a_scalar_k(library):
    x, ks = make((2, 9)), np.array([1, 9, 4])
    result = torch.vmap(pytopk.topk_mask, (None, 0))(*tensors(library, [x, ks]))
    assert_equal_parts(library, result, np.stack([pytopk.topk_mask(x, k) for k in ks]))


@each_of(CALLS)
def test_one_compilation_serves_every_size(library, call):
    function = compiled(call.function)
    for n, stance in [(9, "default"), (14, "fail_on_recompile"), (1001, "fail_on_recompile")]:
        inputs = call.inputs(n, kind="specials")
        eager, traced = (tensors(library, inputs, True) for _ in range(2))
        with torch.compiler.set_stance(stance):
            result = function(*traced)
        assert_equal_parts(library, detached(result), call.function(*inputs))
        if call in DIFFERENTIABLE.values():
            weights = torch.randn_like(parts(result)[0])
            parts(result)[0].backward(weights)
            parts(call.function(*eager))[0].backward(weights)
            assert torch.equal(traced[0].grad, eager[0].grad)


def test_each_function_can_itself_be_compiled(library):
    x, indices = CALLS["grad"].inputs()
    for function, *arguments in [
        (pytopk.topk, x, 3),
        (pytopk.kthvalue, x, [1, 2, 3, 4]),
        (pytopk.topk_mask, x, 3),
        (pytopk.topk_grad, x, indices, 11),
    ]:
        placed = [library.from_numpy(each) if isinstance(each, np.ndarray) else each for each in arguments]
        assert_equal_parts(library, compiled(function)(*placed), function(*arguments))


def test_transforms_compose_with_compilation(library):
    (x,) = tensors(library, [make((5, 4, 9))])
    per_sample = torch.vmap(torch.func.grad(lambda x: pytopk.topk(x, 2, 0).values.sum()))
    assert torch.equal(compiled(per_sample)(x), pytopk.topk_mask(x, 2, 1).float())


def test_compilation_does_not_skip_a_wrapper(library):
    @functools.wraps(pytopk.topk)
    def bottom(x, k):
        return pytopk.topk(x, k, largest=False)

    result = compiled(lambda x: bottom(x, 2))(*tensors(library, [make(9)]))
    assert_equal_parts(library, result, bottom(make(9), 2))


def test_a_module_may_hold_a_function(library):
    class Router(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.topk, self.best = pytopk.topk, functools.partial(pytopk.topk, k=1)

        def forward(self, x):
            return self.best(self.topk(x, 3, largest=False).values)

    router = copy.deepcopy(Router())
    assert_equal_parts(library, compiled(router)(*tensors(library, [make(9)])), router(make(9)))


def test_what_a_graph_cannot_hold_runs_outside_it(library):
    (x,) = tensors(library, [make(9)])
    out = pytopk.topk(x, 2, largest=False)

    @torch.compile(backend="aot_eager")
    def function(x):
        pytopk.topk(x + 0, 2, out=out)
        return pytopk.topk([1, 3, 2], 1).indices

    assert function(x).tolist() == [1]
    assert_equal_parts(library, out, pytopk.topk(make(9), 2))


@each_of(DIFFERENTIABLE)
def test_second_derivatives_agree_in_every_mode(library, call):
    x, *others = tensors(library, call.inputs(dtype="float64"))

    def loss(x):
        return finite_values(call, torch.where)(x**3, *others).sum()

    modes = torch.func.jacrev, torch.func.jacfwd
    expected, *results = (outer(inner(loss))(x) for outer in modes for inner in modes)
    for result in results:
        torch.testing.assert_close(result, expected)


def test_a_recorded_graph_has_every_derivative(library):
    from torch.fx.experimental.proxy_tensor import make_fx

    def loss(x):
        return pytopk.topk(x**3, 2).values.sum()

    (x,) = tensors(library, [make(9)])
    graph, func = make_fx(loss)(x), torch.func
    for derive in (func.grad, func.jacfwd, func.hessian, lambda f: func.jacrev(func.grad(f))):
        torch.testing.assert_close(derive(graph)(x), derive(loss)(x))
    torch.testing.assert_close(func.linearize(loss, x)[1](x), func.jvp(loss, (x,), (x,))[1])


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_dual_numbers_in_a_compiled_function(library, backend):
    forward_ad = torch.autograd.forward_ad

    def tangent(x):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(pytopk.topk(forward_ad.make_dual(x, 2 * x), 2).values).tangent

    (x,) = tensors(library, [make(9)])
    result = torch.compile(tangent, fullgraph=True, backend=backend)(x)
    assert torch.equal(result, 2 * pytopk.topk(x, 2).values)


def test_compiled_autograd(library):
    (x,) = tensors(library, [make(9)], True)
    loss = pytopk.topk(x, 2).values.sum()
    with torch._dynamo.config.patch(compiled_autograd=True):
        torch.compile(lambda: loss.backward(), backend="eager")()
    assert torch.equal(x.grad, pytopk.topk_mask(x, 2).float())


def test_symbolic_lengths_and_ids(library):
    (x,) = tensors(library, [make(9)])
    if not x.is_cuda:  # a Python integer is on the host
        ragged = compiled(lambda x, n: pytopk.topk(x, 2, lengths=n).indices)
        for n in (3, 2, 1):
            assert torch.equal(ragged(x, n), pytopk.topk(x, 2, lengths=n).indices)

    def among_positive(x):
        return pytopk.topk(x[x > 0], 2, ids=torch.nonzero(x > 0)[:, 0]).indices

    assert torch.equal(compiled(among_positive)(x), pytopk.topk(x, 2).indices)


def test_export(library):
    class Module(torch.nn.Module):
        def forward(self, x):
            return pytopk.topk(x, 3).values

    (x,) = tensors(library, [make((4, 9))], True)
    program = torch.export.export(Module(), (x,), dynamic_shapes=({1: torch.export.Dim("n", min=4)},))
    assert "torch.ops.pytopk.topk" in program.graph_module.code
    (x,) = tensors(library, [make((4, 20))], True)
    program.module()(x).sum().backward()
    assert torch.equal(x.grad, pytopk.topk_mask(x, 3).float())


@each_of(CALLS)
@pytest.mark.parametrize("tracer", ["make_fx", "pre_dispatch", "jit"])
@pytest.mark.filterwarnings("ignore")
def test_tracers_of_real_tensors_record_no_constant(library, call, tracer):
    from torch.fx.experimental.proxy_tensor import make_fx

    def function(*arrays):
        return tuple(parts(call.function(*arrays)))

    examples, inputs = tuple(tensors(library, call.inputs())), call.inputs(seed=1)
    if tracer == "jit":
        traced = jit_trace(function, examples)
    else:
        traced = make_fx(function, pre_dispatch=tracer == "pre_dispatch")(*examples)
        traced = make_fx(traced, pre_dispatch=tracer == "pre_dispatch")(*examples)  # now of the operators
    for result, expected in zip(traced(*tensors(library, inputs)), function(*inputs), strict=True):
        assert_equal_parts(library, result, expected)


@each_of(CALLS)
@pytest.mark.filterwarnings("ignore")
def test_jit_trace_follows_sizes(library, call):
    def function(*arrays):
        return tuple(parts(call.function(*arrays)))

    traced, inputs = jit_trace(function, tensors(library, call.inputs())), call.inputs(14)
    for result, expected in zip(traced(*tensors(library, inputs)), function(*inputs), strict=True):
        assert_equal_parts(library, result, expected)


@pytest.mark.filterwarnings("ignore")
def test_jit_trace_follows_sizes_in_a_list(library):
    traced = jit_trace(lambda x: pytopk.kthvalue(x, [1, x.shape[1]]), tensors(library, [make((2, 5))]))
    x = make((2, 9))
    assert_equal_parts(library, pytopk.TopK(*traced(*tensors(library, [x]))), pytopk.kthvalue(x, [1, 9]))


@pytest.mark.parametrize("name", ["topk", "kthvalue", "topk_mask", "segmented_topk", "topk_grad"])
def test_opcheck(library, name):
    sample = {"topk": "lengths", "segmented_topk": "segments", "topk_grad": "grad"}.get(name, "kthvalue_each")
    x, integers = tensors(library, CALLS[sample].inputs(), True)
    pytopk.explain(x, 1)  # the operators are defined when pytopk first meets a tensor
    if name == "topk_grad":
        arguments = x, integers, 11, -1
    else:
        operands = (None, integers) if sample == "kthvalue_each" else (integers, None)
        arguments = x, *operands, 3, -1, True, True, "largest", "abs", torch.int32, None
    assert set(torch.library.opcheck(getattr(torch.ops.pytopk, name), arguments).values()) == {"SUCCESS"}


def call_operator(x, k=2):
    pytopk.topk(torch.ones(1), 1)  # which defines it
    return torch.ops.pytopk.topk.default(x, None, None, k, -1, True, True, "largest", None, None, None)


@pytest.mark.parametrize("hook", ["__torch_function__", "__torch_dispatch__"])
def test_modes_see_an_operator(library, hook):
    seen = []

    def record(mode, function, types, arguments=(), options=None):
        seen.append(str(function))
        return function(*arguments, **(options or {}))

    is_function = hook == "__torch_function__"
    base = (
        torch.overrides.TorchFunctionMode if is_function else torch.utils._python_dispatch.TorchDispatchMode
    )
    x = library.from_numpy(np.float32([1, 3, 2]))
    with type("Recorder", (base,), {hook: record})():
        _, indices = call_operator(x)
    assert "pytopk.topk.default" in seen
    assert indices.tolist() == [1, 2]


def test_the_profiler_sees_an_operator(library):
    x = library.from_numpy(np.float32([1, 3, 2]))
    with torch.autograd.profiler.profile() as profile:
        call_operator(x)
    assert "pytopk::topk" in [event.name for event in profile.function_events]


def test_an_operator_takes_what_any_other_does(library):
    class Marked(torch.Tensor):
        pass

    x = library.from_numpy(np.float32([1, 3, 2]))
    assert type(call_operator(x)) is tuple
    assert type(call_operator(x.as_subclass(Marked))[0]) is Marked
    assert call_operator(x.to("meta"))[1].is_meta
    assert call_operator(x, np.int64(1))[1].tolist() == [1]
    assert call_operator(torch.nn.Parameter(x))[0].grad_fn is not None
    indices = torch.tensor([2, 0, 1], device=x.device)
    assert torch.ops.pytopk.topk_grad.default(x, indices, n=4, axis=-1).tolist() == [3, 2, 1, 0]
    with pytest.raises(ValueError, match="k=4 is out of range"):
        call_operator(x, 4)


def test_the_first_call_may_be_inside_the_default_compiler(library):
    # One order of imports for each device, since a process takes seconds to start.
    code = f"""
import {"torch, pytopk" if library.on_gpu else "pytopk, torch"}
x = torch.tensor([1, 2, 3, torch.nan], device="{library.device}", requires_grad=True)
values, indices = torch.compile(lambda x: pytopk.topk(x, 3), fullgraph=True)(x)
values.sum().backward()
print(indices.tolist(), x.grad.tolist())
"""
    assert run_python("-c", code).strip() == "[3, 2, 1] [0.0, 1.0, 1.0, 1.0]"
