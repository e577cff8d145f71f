"""How each array library holds the arrays of an arena, and what it can describe."""

from typing import NamedTuple

import numpy as np
from support import cuda, libraries
from support.data import BFLOAT16, DTYPES

_WITHOUT_BFLOAT = [dtype for dtype in DTYPES if dtype != BFLOAT16]


def _has_item_strides(x):
    return x.dtype.isnative and all(stride % x.itemsize == 0 for stride in x.strides)


def _is_plain(x):
    return _has_item_strides(x) and x.flags.aligned


class Holder:
    """NumPy arrays, and the defaults of the other libraries."""

    dtypes = DTYPES
    is_eager = True  # it takes `out` and `stream`, and has planned a call when that returns

    def __init__(self, name, device=None):
        self.name, self.device, self.on_gpu = name, device, name.endswith("-gpu")
        self._library = self._load()

    def _load(self):
        return libraries.load(self.name)

    def accepts(self, x):
        return True

    def hold(self, arena, x):
        return x

    def owns(self, result):
        return self._library.owns(result)

    def fetch(self, results):
        return cuda.gather_results(results) if self.on_gpu else list(map(self._to_numpy, results))

    def _to_numpy(self, result):
        return self._library.to_numpy(result.reshape(-1)).reshape(tuple(result.shape))

    def allocated_on_gpu(self):
        return 0


class DLPack(Holder):
    dtypes = _WITHOUT_BFLOAT
    accepts = staticmethod(_has_item_strides)

    def _load(self):
        return libraries.load("numpy")

    def hold(self, arena, x):
        return libraries.Producer(x)


class DLPackOnGpu(DLPack):
    dtypes = DTYPES

    def hold(self, arena, x):
        return arena.mirror.export(x, cuda.DLPackArray)

    def owns(self, result):
        return type(result).__name__ == "DeviceArray"


class Interface(DLPackOnGpu):
    dtypes = _WITHOUT_BFLOAT

    def accepts(self, x):
        return x.dtype.isnative  # as DLPack results must be

    def hold(self, arena, x):
        return arena.mirror.export(x, cuda.InterfaceArray)


class Torch(Holder):
    def accepts(self, x):
        return _is_plain(x) and min(x.strides, default=0) >= 0

    def hold(self, arena, x):
        torch = self._library.module
        whole = torch.from_dlpack(arena.mirror.export(None, cuda.DLPackArray) if self.on_gpu else arena.bytes)
        strides = [stride // x.itemsize for stride in x.strides]
        return whole.view(getattr(torch, x.dtype.name)).as_strided(
            x.shape, strides, arena.offset(x) // x.itemsize
        )

    def _to_numpy(self, result):
        return super()._to_numpy(result.clone(memory_format=self._library.module.contiguous_format))

    def allocated_on_gpu(self):
        return self._library.module.cuda.memory_allocated() if self.on_gpu else 0


class CuPy(Holder):
    dtypes = _WITHOUT_BFLOAT
    accepts = staticmethod(_is_plain)

    def hold(self, arena, x):
        return self._library.module.asarray(arena.mirror.export(x, cuda.InterfaceArray))

    def allocated_on_gpu(self):
        return self._library.module.get_default_memory_pool().used_bytes()


class Jax(Holder):
    is_eager = False

    def _load(self):
        library = super()._load()
        library.module.config.update("jax_enable_x64", True)
        return library

    def accepts(self, x):
        return _is_plain(x) and x.flags.c_contiguous

    def hold(self, arena, x):
        return self._library.from_numpy(x)

    def fetch(self, results):
        return list(map(np.array, results))

    def allocated_on_gpu(self):
        return self._library.device.memory_stats()["bytes_in_use"] if self.on_gpu else 0


class Share(NamedTuple):
    kind: type
    percent: int  # of the cases
    cost: float = 1  # of a case, in time


SHARES = {
    "cpu": {
        "numpy": Share(Holder, 71),
        "torch": Share(Torch, 20),
        "dlpack": Share(DLPack, 8),
        "jax": Share(Jax, 1, 6),
    },
    "cuda": {
        "torch-gpu": Share(Torch, 27),
        "cupy-gpu": Share(CuPy, 21),
        "interface-gpu": Share(Interface, 26),
        "dlpack-gpu": Share(DLPackOnGpu, 21),
        "numpy": Share(Holder, 4, 3),
        "jax-gpu": Share(Jax, 1, 8),
    },
}
_BY_REMAINDER = {
    device: [name for name, share in shares.items() for _ in range(share.percent)]
    for device, shares in SHARES.items()
}


def library_of(number, device):
    return _BY_REMAINDER[device][number % 100]


def load(name, device):
    """Host arrays are sent to the device."""
    is_sent = device == "cuda" and not name.endswith("-gpu")
    return SHARES[device][name].kind(name, device if is_sent else None)
