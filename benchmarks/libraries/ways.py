"""The usual way to do each job in each array library."""

import numpy as np
import torch
from family import usual


class NumPyWays:
    """CuPy's too."""

    def __init__(self, module):
        self.module = module

    def take(self, x, indices):
        return self.module.take_along_axis(x, indices, -1)

    def topk(self, x, k):
        positions = usual.numpy_best(x, k)
        return self.take(x, positions), positions

    def kthvalue(self, x, k):
        return usual.numpy_kthvalue(x, k, -1)

    def topk_mask(self, x, k):
        return x >= self.module.partition(x, -k)[:, -k, None]

    def segmented_topk(self, x, offsets, k, longest):
        """Pads the segments to a rectangle, and gives the values alone."""
        positions = offsets[:-1, None] + self.module.arange(longest)
        padded = self.module.where(positions < offsets[1:, None], x[positions.clip(max=len(x) - 1)], -np.inf)
        return self.topk(padded, k)[:1]

    def topk_grad(self, grad_values, indices, n):
        result = self.module.zeros((len(indices), n), grad_values.dtype)
        result[self.module.arange(len(indices))[:, None], indices] = grad_values
        return result

    def accumulate(self, chunks, k):
        """Keeps each chunk's best, and selects from those at the end."""
        values, indices, start = [], [], 0
        for chunk in chunks:
            best, positions = self.topk(chunk, k)
            values.append(best)
            indices.append(positions + start)
            start += chunk.shape[-1]
        best, positions = self.topk(self.module.concatenate(values, -1), k)
        return best, self.take(self.module.concatenate(indices, -1), positions)


class TorchWays(NumPyWays):
    def __init__(self):
        super().__init__(torch)

    topk = staticmethod(torch.topk)
    kthvalue = staticmethod(torch.kthvalue)

    def take(self, x, indices):
        return x.gather(-1, indices)

    def topk_mask(self, x, k):
        return usual.torch_mask(x, k, -1)

    def segmented_topk(self, x, offsets, k, longest):
        return usual.torch_padded_segments(x, offsets, k, longest)[:1]

    def topk_grad(self, grad_values, indices, n):
        return usual.torch_grad(grad_values, indices, n, -1)


class JaxWays(NumPyWays):
    def __init__(self, jax):
        super().__init__(jax.numpy)
        self._top_k = jax.lax.top_k

    def topk(self, x, k):
        return tuple(self._top_k(x, k))

    def kthvalue(self, x, k):
        return (self.module.sort(x)[:, k - 1],)

    def topk_mask(self, x, k):
        unmarked = self.module.zeros(x.shape, bool)
        return self.module.put_along_axis(unmarked, self.topk(x, k)[1], True, -1, inplace=False)

    def topk_grad(self, grad_values, indices, n):
        zeros = self.module.zeros((len(indices), n), grad_values.dtype)
        return self.module.put_along_axis(zeros, indices, grad_values, -1, inplace=False)
