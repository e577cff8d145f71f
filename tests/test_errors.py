"""Bad arguments get the contract's errors, before any work."""

import numpy as np
import pytest
from numpy.exceptions import AxisError
from support.data import make
from support.devices import GPU
from support.layouts import is_poison, poisoned
from support.libraries import among

import pytopk

SHAPE, K = (4, 10), 3


def blank(shape=(4, K), dtype="float32"):
    return poisoned(shape, dtype)


def assert_refused(device, error, pattern, x, out, /, **arguments):
    """The call raises and writes nothing, and the next call works."""
    before = [array.tobytes() for array in (x, *out)]
    with device.holding(x, *out) as (source, *targets), pytest.raises(error, match=pattern):
        pytopk.topk(source, **{"k": K, **arguments}, out=tuple(targets))
    assert [array.tobytes() for array in (x, *out)] == before
    device.check(make(SHAPE), K, routes=[{}])


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("k", -1, ValueError),
        ("k", 11, ValueError),
        ("k", 2**70, ValueError),
        ("k", 3.0, TypeError),
        ("k", "3", TypeError),
        ("k", None, TypeError),
        ("axis", 2, AxisError),
        ("axis", -3, AxisError),
        ("axis", 1.5, TypeError),
        ("nan", "first", ValueError),
        ("index_dtype", "int16", ValueError),
        ("index_dtype", "float32", ValueError),
        ("device", "tpu", ValueError),
        ("device", "cuda:x", ValueError),
        ("device", "cuda:99", RuntimeError),
    ],
)
def test_bad_argument_is_named_with_its_value(device, name, value, error):
    pattern = rf"(?s)(?=.*\b{name}\b)(?=.*{value})"
    assert_refused(device, error, pattern, make(SHAPE), (blank(), blank(dtype="int64")), **{name: value})


@pytest.mark.parametrize("k", [np.array([3]), np.float32(3), np.array(3.0)], ids=repr)
def test_k_must_be_an_integer_of_rank_0(k):
    with pytest.raises(TypeError, match=r"\bk\b"):
        pytopk.topk(make(SHAPE), k)


def _overlapping_each_other(x):
    indices = blank(dtype="int64")
    return indices.view("float32")[:, :K], indices


BAD_OUTS = {
    "values_shape": lambda x: (blank((4, K + 1)), blank(dtype="int64")),
    "indices_shape": lambda x: (blank(), blank((K, 4), "int64")),
    "rank": lambda x: (blank(4 * K), blank(4 * K, "int64")),
    "values_type": lambda x: (blank(dtype="float64"), blank(dtype="int64")),
    "indices_type": lambda x: (blank(), blank(dtype="float64")),
    "one_array": lambda x: (blank(),),
    "read_only": lambda x: (np.broadcast_to(blank(), (4, K)), blank(dtype="int64")),
    "overlaps_the_input": lambda x: (x[:, :K], blank(dtype="int64")),
    "overlap_each_other": _overlapping_each_other,
    "zero_stride": lambda x: (np.ndarray((4, K), "float32", blank(), strides=(0, 4)), blank(dtype="int64")),
    "rows_overlap": lambda x: (np.ndarray((4, K), "float32", blank(), strides=(8, 4)), blank(dtype="int64")),
}


@pytest.mark.parametrize("fault", BAD_OUTS)
def test_bad_out(device, fault):
    x = make(SHAPE)
    assert_refused(device, ValueError, "out", x, BAD_OUTS[fault](x))


def test_out_must_agree_with_index_dtype(device):
    out = blank(), blank(dtype="int64")
    assert_refused(device, ValueError, "out|index_dtype", make(SHAPE), out, index_dtype="int32")


def test_input_of_rank_0(device):
    with device.holding(np.array(1.0)) as (x,), pytest.raises(AxisError):
        pytopk.topk(x, 1)


def test_int32_indices_that_could_overflow(device):
    row = np.broadcast_to(np.zeros(1, np.int8), 2**31 + 1)
    with device.holding(row) as (x,), pytest.raises(ValueError, match="int32"):
        pytopk.topk(x, 1, index_dtype="int32")


def test_complex_input(device):
    with device.holding(np.zeros(4, np.complex64)) as (x,), pytest.raises(TypeError, match=r"complex|c8"):
        pytopk.topk(x, 1)


@pytest.mark.parametrize("dtype", ["U3", "S2", "O", "M8[s]", "m8[s]", "V2", "i4,i4", "clongdouble"])
def test_other_types(dtype):
    with pytest.raises(TypeError):
        pytopk.topk(np.zeros(4, dtype), 1)


def test_masked_input():
    with pytest.raises(TypeError, match=r"(?i)masked"):
        pytopk.topk(np.ma.array([1.0, 2.0], mask=[False, True]), 1)


def test_unknown_reference_method():
    with pytest.raises(ValueError, match=r"method.*bubble"):
        pytopk.reference.topk(make(SHAPE), K, method="bubble")


@pytest.mark.gpu
def test_out_on_another_device():
    out = blank(), blank(dtype="int64")
    with GPU.holding(make(SHAPE)) as (x,), pytest.raises(ValueError, match="out"):
        pytopk.topk(x, K, out=out)
    assert all(map(is_poison, out))


@pytest.mark.gpu
def test_a_stream_that_is_none_of_the_forms():
    out = blank(), blank(dtype="int64")
    assert_refused(GPU, (TypeError, ValueError), "stream", make(SHAPE), out, stream="fast")


@among("torch", "torch-gpu")
def test_tensors_that_cannot_be_read(library):
    x = library.from_numpy(make(SHAPE))
    for tensor in (x.cpu().to_sparse(), x.to("meta"), x.view(library.module.complex64)):
        with pytest.raises(TypeError):
            pytopk.topk(tensor, K)


@among("jax")
@pytest.mark.parametrize("name", ["out", "stream"])
def test_jax_takes_neither_out_nor_stream(library, name):
    value = {"out": (blank(), blank(dtype="int32")), "stream": 0}[name]
    with pytest.raises((TypeError, ValueError), match=name):
        pytopk.topk(library.from_numpy(make(SHAPE)), K, **{name: value})
