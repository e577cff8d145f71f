"""The usual ways to do each job in PyTorch and in NumPy. None waits for the GPU."""

import itertools

import numpy as np
import torch


def torch_kthvalue(x, k, axis):
    return x.kthvalue(k, axis)


def numpy_kthvalue(x, k, axis):
    """Gives no index, which spares it the slower argpartition."""
    return (np.partition(x, k - 1, axis).take(k - 1, axis),)


def torch_kthvalues(x, k, most):
    return tuple(part.gather(1, k[:, None] - 1)[:, 0] for part in x.topk(most, largest=False))


def numpy_kthvalues(x, k, most):
    return (np.take_along_axis(np.sort(np.partition(x, most - 1)[:, :most]), k[:, None] - 1, 1)[:, 0],)


def torch_mask(x, k, axis):
    return torch.zeros_like(x, dtype=torch.bool).scatter_(axis, x.topk(k, axis, sorted=False).indices, True)


def numpy_mask(x, k, axis):
    """Marks all the ties with the k-th."""
    return x >= np.partition(x, -k, axis).take([-k], axis)


def torch_masks(x, k, most):
    wins = torch.arange(most, device=x.device) < k[:, None]
    return torch.zeros_like(x, dtype=torch.bool).scatter_(1, x.topk(most).indices, wins)


def numpy_best(scores, k):
    positions = np.argpartition(scores, -k)[..., -k:]
    order = np.argsort(-np.take_along_axis(scores, positions, -1))
    return np.take_along_axis(positions, order, -1)


def torch_lengths(x, k, lengths):
    return x.masked_fill(torch.arange(x.shape[1], device=x.device) >= lengths[:, None], -torch.inf).topk(k)


def numpy_lengths(x, k, lengths):
    x = np.where(np.arange(x.shape[1]) < lengths[:, None], x, -np.inf)
    positions = numpy_best(x, k)
    return np.take_along_axis(x, positions, -1), positions


def _leading_items(x, offsets, count):
    """Each segment's first items, and -inf where it has too few."""
    positions = offsets[:-1, None] + torch.arange(count, device=x.device)
    return x[positions.clamp(max=len(x) - 1)].masked_fill(positions >= offsets[1:, None], -torch.inf)


def torch_padded_segments(x, offsets, k, longest):
    return _leading_items(x, offsets, max(longest, k)).topk(k)


def torch_sorted_segments(x, offsets, k):
    values, positions = x.sort(descending=True)
    order = torch.searchsorted(offsets, positions, right=True).argsort(stable=True)
    return _leading_items(values[order], offsets, k), positions[order]


def torch_looped_segments(x, offsets, k, host_offsets):
    values = x.new_full((len(offsets) - 1, k), -torch.inf)
    indices = offsets.new_full(values.shape, -1)
    for row, (start, end) in enumerate(itertools.pairwise(host_offsets)):
        count = min(k, end - start)
        torch.topk(x[start:end], count, out=(values[row, :count], indices[row, :count]))
    return values, indices


def torch_magnitudes(x, k, by):
    positions = x.abs().topk(k).indices
    return x.gather(-1, positions), positions


def numpy_magnitudes(x, k, by):
    positions = numpy_best(abs(x), k)
    return np.take_along_axis(x, positions, -1), positions


def torch_ids(x, k, ids):
    values, positions = x.topk(k)
    return values, ids[positions]


def numpy_ids(x, k, ids):
    positions = numpy_best(x, k)
    return np.take_along_axis(x, positions, -1), ids[positions]


def grad_shape(values, n, axis):
    shape = list(values.shape)
    shape[axis] = n
    return shape


def torch_grad(values, indices, n, axis):
    return values.new_zeros(grad_shape(values, n, axis)).scatter_(axis, indices, values)


def numpy_grad(values, indices, n, axis):
    result = np.zeros(grad_shape(values, n, axis), values.dtype)
    np.put_along_axis(result, indices, values, axis)
    return result


def torch_router(x, k):
    return x.softmax(-1).topk(k)
