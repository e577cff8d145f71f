"""One face for the array libraries. A name that ends in -gpu keeps its arrays on the first GPU."""

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
import numpy as np
import pytest

from pytopk import TopK


class Library:
    index_dtype = np.dtype("int64")

    def fetch(self, result):
        """A result on the host, after checking that it came in this library's type and on its device."""
        assert isinstance(result, TopK)
        assert all(map(self.owns, result)), [type(part) for part in result]
        return TopK(*map(self.to_numpy, result))


class NumPy(Library):
    from_numpy = to_numpy = staticmethod(np.array)

    def __init__(self, on_gpu):
        self.on_gpu = on_gpu

    def owns(self, array):
        return type(array) is np.ndarray


class Torch(Library):
    def __init__(self, on_gpu):
        self.on_gpu = on_gpu
        self.module = pytest.importorskip("torch")
        if on_gpu and not self.module.cuda.is_available():
            pytest.skip("this PyTorch has no CUDA")
        self.device = self.module.device("cuda:0" if on_gpu else "cpu")

    def from_numpy(self, x):
        # By way of bytes, since PyTorch does not know NumPy's bfloat16.
        as_bytes = self.module.from_numpy(x.copy().view(np.uint8))
        return as_bytes.to(self.device).view(getattr(self.module, x.dtype.name))

    def to_numpy(self, tensor):
        as_bytes = tensor.cpu().contiguous().view(self.module.uint8)
        return as_bytes.numpy().view(str(tensor.dtype).removeprefix("torch."))

    def owns(self, array):
        return isinstance(array, self.module.Tensor) and array.device == self.device

    def address(self, tensor):
        return tensor.data_ptr()

    def empty_bytes(self, count):
        return self.module.empty(count, dtype=self.module.uint8, device=self.device)

    def new_stream(self):
        """A stream and its handle."""
        stream = self.module.cuda.Stream()
        return stream, stream.cuda_stream

    def using(self, stream):
        return self.module.cuda.stream(stream)


class CuPy(Library):
    def __init__(self, on_gpu):
        self.on_gpu = on_gpu
        self.module = pytest.importorskip("cupy")
        self.from_numpy, self.to_numpy = self.module.asarray, self.module.asnumpy

    def owns(self, array):
        return isinstance(array, self.module.ndarray)

    def address(self, array):
        return array.data.ptr

    def empty_bytes(self, count):
        return self.module.empty(count, np.uint8)

    def new_stream(self):
        stream = self.module.cuda.Stream(non_blocking=True)
        return stream, stream.ptr

    def using(self, stream):
        return stream


class Jax(Library):
    index_dtype = np.dtype("int32")
    to_numpy = staticmethod(np.asarray)

    def __init__(self, on_gpu):
        self.on_gpu = on_gpu
        self.module = pytest.importorskip("jax")
        if on_gpu and self.module.default_backend() != "gpu":
            pytest.skip("this JAX has no CUDA")
        self.device = self.module.devices("gpu" if on_gpu else "cpu")[0]

    def from_numpy(self, x):
        return self.module.device_put(x, self.device)

    def owns(self, array):
        return isinstance(array, self.module.Array) and array.devices() == {self.device}


class Producer:
    """Shows nothing of an array but DLPack."""

    def __init__(self, inner):
        self._inner = inner

    def __dlpack_device__(self):
        return self._inner.__dlpack_device__()

    def __dlpack__(self, **options):
        return self._inner.__dlpack__(**options)


def load(name):
    """The named library. Skips the test if it is not installed."""
    kinds = {"numpy": NumPy, "torch": Torch, "cupy": CuPy, "jax": Jax}
    return kinds[name.removesuffix("-gpu")](on_gpu=name.endswith("-gpu"))


def names(*names):
    return [pytest.param(name, marks=[pytest.mark.gpu] if name.endswith("-gpu") else []) for name in names]


def among(*chosen):
    """Narrows the `library` fixture to these names."""
    return pytest.mark.parametrize("library", names(*chosen), indirect=True)
