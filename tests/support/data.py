"""Item types, ordering options and seeded inputs."""

import ml_dtypes
import numpy as np
import pytest

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
FLOATS = [np.dtype("float16"), BFLOAT16, np.dtype("float32"), np.dtype("float64")]
INTEGERS = [np.dtype(f"{sign}int{width}") for sign in ("", "u") for width in (8, 16, 32, 64)]
DTYPES = [*FLOATS, *INTEGERS, np.dtype(bool)]
# The kernels are instantiated by item size.
ONE_OF_EACH_SIZE = [np.dtype(name) for name in ("int8", "float16", "float32", "int64")]
each_size = pytest.mark.parametrize("dtype", ONE_OF_EACH_SIZE, ids=str)


def orderings(dtype):
    """Both directions, under each NaN rule that can matter to the type."""
    rules = ("largest", "last") if dtype in FLOATS else ("largest",)
    return [{"largest": largest, "nan": nan} for largest in (True, False) for nan in rules]


def all_orderings(dtype):
    """Those, by value and by magnitude."""
    return [{**order, "by": by} for by in (None, "abs") for order in orderings(dtype)]


def bits(x):
    """The same bytes as unsigned integers, which tell -0.0 from 0.0 and one NaN from another."""
    return x.view(f"u{x.itemsize}")


def _from_reals(reals, dtype):
    """Floats are rounded. For integers, [-5, 5] spans the type, and NaN is its greatest value."""
    if dtype in FLOATS:
        return reals.astype(dtype)
    info = np.iinfo(dtype)
    fraction = np.clip(np.nan_to_num(reals, nan=5) / 10 + 0.5, 0, 1 - 2**-53)
    return (info.min + np.floor(fraction * 2.0**info.bits)).astype(dtype)


def _softmax(normal):
    weights = np.exp(4 * normal)
    return weights / weights.sum(-1, keepdims=True)


# Each maps normally distributed reals to reals of its own kind.
_REAL_KINDS = {
    "normal": lambda normal: normal,
    "ascending": np.sort,
    "descending": lambda normal: -np.sort(normal),
    "equal": np.ones_like,
    "two_values": np.sign,
    "smooth": lambda normal: normal.cumsum(-1) / np.sqrt(normal.shape[-1]),
    "softmax": _softmax,
    "mostly_minus_inf": lambda normal: np.where(abs(normal) > 2.8, normal, -np.inf),
    "mostly_nan": lambda normal: np.where(abs(normal) > 2.8, normal, np.nan),
}


def _random_bits(rng, shape, dtype):
    return rng.integers(0, 256**dtype.itemsize, shape, dtype=f"u{dtype.itemsize}")


def _narrow_bits(rng, shape, dtype):
    """Neighbouring values, which differ in their last bits alone."""
    one = bits(_from_reals(np.ones(1), dtype))
    return one + rng.integers(0, 8 * dtype.itemsize**3, shape, dtype=one.dtype)


def _special_bits(rng, shape, dtype):
    """Zeros, subnormals, extremes, infinities and NaNs of both signs and several payloads."""
    sign = 256**dtype.itemsize // 2
    magnitudes = [0, 1, 2, sign - 2, sign - 1]
    if dtype in FLOATS:
        infinity = int(bits(np.array(np.inf, dtype)))
        magnitudes += [infinity - 1, infinity, infinity + 1]
    patterns = np.array(magnitudes + [sign + magnitude for magnitude in magnitudes], f"u{dtype.itemsize}")
    return rng.choice(patterns, shape)


_BIT_KINDS = {"random_bits": _random_bits, "narrow": _narrow_bits, "specials": _special_bits}
KINDS = [*_REAL_KINDS, *_BIT_KINDS]


def make(shape, dtype="float32", kind="normal", seed=0):
    """A C-contiguous array whose rows hold data of one of KINDS."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return make(shape, "int8", kind, seed) > 0
    rng = np.random.default_rng(seed)
    if kind in _BIT_KINDS:
        return _BIT_KINDS[kind](rng, shape, dtype).view(dtype)
    return _from_reals(_REAL_KINDS[kind](rng.standard_normal(shape)), dtype)
