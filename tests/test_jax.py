"""JAX's jit, vmap and derivatives."""

import numpy as np
import pytest
from support.calls import (
    CALLS,
    DIFFERENTIABLE,
    assert_equal_parts,
    each_of,
    finite_values,
    jacobian,
    stacked,
    ways_to_map,
)
from support.data import make
from support.libraries import among
from support.process import run_python

import pytopk

jax = pytest.importorskip("jax")
pytestmark = among("jax", "jax-gpu")


@each_of(CALLS)
def test_jit(library, call):
    inputs = call.inputs(5000, kind="mostly_nan")
    result = jax.jit(call.function)(*map(library.from_numpy, inputs))
    assert_equal_parts(library, result, call.function(*inputs))


@each_of(CALLS)
def test_vmap_makes_one_call(library, call):
    for mapped in ways_to_map(call):
        inputs, expected = stacked(call, 3, mapped)
        inputs = list(map(library.from_numpy, inputs))
        function = jax.vmap(call.function, tuple(-1 if each else None for each in mapped))
        assert_equal_parts(library, function(*inputs), expected)
        assert "scan" not in str(jax.make_jaxpr(function)(*inputs))


def test_nested_vmap_over_x_and_a_scalar_k(library):
    x, ks = make((5, 2, 40_000)), np.array([1, 40_000, 400], np.int32)
    function = jax.vmap(jax.vmap(pytopk.kthvalue, (0, None)), (None, 0))
    expected = pytopk.TopK(*map(np.stack, zip(*(pytopk.kthvalue(x, k) for k in ks), strict=True)))
    assert_equal_parts(library, function(library.from_numpy(x), library.from_numpy(ks)), expected)


def test_vmap_over_nothing(library):
    result = jax.vmap(lambda x: pytopk.topk(x, 2))(library.from_numpy(make((0, 5))))
    assert result.values.shape == result.indices.shape == (0, 2)


@each_of(DIFFERENTIABLE)
def test_jacobians(library, call):
    inputs = call.inputs()
    for transform in (jax.jacrev, jax.jacfwd):
        found = jax.jit(transform(finite_values(call, jax.numpy.where)))(*map(library.from_numpy, inputs))
        np.testing.assert_array_equal(found, jacobian(call, *inputs))


def test_gradients_go_by_position_among_ties(library):
    x = library.from_numpy(np.full(5, np.nan, np.float32))
    assert jax.grad(lambda x: pytopk.topk(x, 2).values.sum())(x).tolist() == [1, 1, 0, 0, 0]


def test_second_derivatives_and_a_mask_in_a_loss(library):
    x = library.from_numpy(np.array([1, 3, 2], np.float32))
    hessian = jax.hessian(lambda x: (pytopk.topk(x, 2).values ** 3).sum())(x)
    np.testing.assert_array_equal(hessian, np.diag([0, 18, 12]))
    assert jax.grad(lambda x: (x * pytopk.topk_mask(x, 1)).sum())(x).tolist() == [0, 1, 0]


def test_traced_integers_are_clamped(library):
    x, ks = make((2, 9)), np.array([0, 10], np.int32)
    result = jax.jit(pytopk.kthvalue)(library.from_numpy(x), library.from_numpy(ks))
    assert_equal_parts(library, result, pytopk.kthvalue(x, [1, 9]))


def test_ids_are_never_narrowed_in_silence(library):
    with pytest.raises(ValueError, match=r"ids.*64-bit"):
        pytopk.topk(library.from_numpy(make(2)), 1, ids=np.array([1, 2**40]))


def test_a_tracer_needs_a_jax_x(library):
    with pytest.raises(TypeError, match="lengths is a JAX tracer"):
        jax.jit(lambda lengths: pytopk.topk(make(3), 1, lengths=lengths))(2)


def test_gradients_through_shard_map(library):
    x = library.from_numpy(make((2, 9)))
    mesh, rows = jax.sharding.Mesh(np.array(list(x.devices())), ("rows",)), jax.sharding.PartitionSpec("rows")
    sharded = jax.shard_map(lambda x: pytopk.topk(x, 2).values, mesh=mesh, in_specs=rows, out_specs=rows)
    np.testing.assert_array_equal(jax.grad(lambda x: sharded(x).sum())(x), pytopk.topk_mask(x, 2))


def test_lengths_in_a_list_of_tracers_or_beyond_32_bits(library):
    x = make((2, 9))
    expected = pytopk.topk(x, 2, lengths=[9, 1]).indices
    listed = jax.jit(lambda x, n: pytopk.topk(x, 2, lengths=[9, n]))(library.from_numpy(x), 1)
    np.testing.assert_array_equal(listed.indices, expected)
    np.testing.assert_array_equal(pytopk.topk(library.from_numpy(x), 2, lengths=[2**40, 1]).indices, expected)


def test_a_traced_count_is_refused_with_its_fix(library):
    x, indices = map(library.from_numpy, CALLS["grad"].inputs())
    with pytest.raises(TypeError, match=r"k is traced.*static_argnames='k'"):
        jax.jit(pytopk.topk)(x, 2)
    with pytest.raises(TypeError, match="n is traced"):
        jax.jit(pytopk.topk_grad)(x, indices, 11)
    result = jax.jit(pytopk.topk, static_argnames="k")(x, 2)
    assert_equal_parts(library, result, pytopk.topk(np.asarray(x), 2))


@each_of(DIFFERENTIABLE)
def test_derivatives_around_vmap(library, call):
    values = finite_values(call, jax.numpy.where)
    for mapped in ways_to_map(call):
        inputs = list(map(library.from_numpy, stacked(call, 2, mapped)[0]))
        axes = tuple(-1 if each else None for each in mapped)
        outside = jax.jit(jax.grad(lambda *inputs, axes=axes: jax.vmap(values, axes)(*inputs).sum()))(*inputs)
        inside = jax.jit(jax.vmap(jax.grad(lambda *inputs: values(*inputs).sum()), axes, -1))(*inputs)
        np.testing.assert_array_equal(outside, inside if mapped[0] else inside.sum(-1))


def test_python_exits_while_programs_are_queued(library):
    code = f"""
import faulthandler, jax, pytopk
faulthandler.dump_traceback_later(60, exit=True)
x = jax.numpy.ones((1000, 1000), device=jax.devices("{"cuda" if library.on_gpu else "cpu"}")[0])
select = jax.jit(lambda x: pytopk.topk(x @ x, 4))
print(len([select(x) for _ in range(5)]))
"""
    assert run_python("-c", code).strip() == "5"


def test_an_error_in_the_handler_reaches_the_caller(library):
    x = library.from_numpy(make(9))
    pytopk.topk(x, 1)  # registers it
    with pytest.raises(jax.errors.JaxRuntimeError, match="only in the process that traced it"):
        jax.ffi.ffi_call("pytopk", jax.ShapeDtypeStruct(x.shape, x.dtype))(x, step="?").block_until_ready()
