"""The family's cases: each a call, the usual ways to the same result, and a yardstick."""

import dataclasses
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from cases import Case

import pytopk
from family import usual
from family.router import route

MOST_LOOPED_SEGMENTS = 300
MOST_PADDING = 16  # times the items


def _values(x, result):
    return result[0]


def _magnitudes(x, result):
    return result[0].abs()


def _least_marked(x, mask, axis=-1):
    return x.masked_fill(~mask, torch.inf).amin(axis)


def _weights_twice(x, result):
    """As given, and as the chosen experts have them."""
    return torch.stack([result[0], x.softmax(-1).gather(-1, result[1].long())])


@dataclasses.dataclass
class Job:
    """`function`, each usual way and the yardstick take x and `arguments`."""

    case: str
    function: Callable
    x: torch.Tensor
    arguments: dict
    ways: dict[str, Callable]  # with "np." in the name if they take NumPy arrays
    yardstick: str = "read"
    run_yardstick: Callable | None = None
    essence: Callable = _values  # of x and a result: the part that no choice among ties changes
    agree: Callable = torch.equal  # of two essences


def _rows(device, rows, n, k, axis=-1, dtype="float32", data="normal"):
    """The input, and its description."""
    x = Case(rows, n, k, dtype, data).generate(device)
    notes = [note for note in (dtype, data, f"axis {axis}") if note not in ("float32", "normal", "axis -1")]
    return x if axis == -1 else x.T.contiguous(), ", ".join([f"{rows} x {n}", f"k={k}", *notes])


def _draw(device, count, least, most):
    return torch.randint(least, most + 1, (count,), device=device)


def kthvalue(device, rows, n, k, axis=-1, **kind):
    x, case = _rows(device, rows, n, k, axis, **kind)
    ways = {"torch.kthvalue": usual.torch_kthvalue, "np.partition": usual.numpy_kthvalue}
    return Job(case, pytopk.kthvalue, x, {"k": k, "axis": axis}, ways)


def kthvalues(device, rows, n, k):
    x, case = _rows(device, rows, n, k)
    ways = {
        "torch.topk, gather": partial(usual.torch_kthvalues, most=k),
        "np.partition, sort": partial(usual.numpy_kthvalues, most=k),
    }
    return Job(
        case.replace("k=", "each k up to "), pytopk.kthvalue, x, {"k": _draw(device, rows, 1, k)}, ways
    )


def _kth_and_a_pass(x, **arguments):
    return pytopk.kthvalue(x, **arguments, largest=True), x > 0


def _mask_job(case, x, arguments, ways):
    essence = partial(_least_marked, axis=arguments.get("axis", -1))
    return Job(case, pytopk.topk_mask, x, arguments, ways, "kthvalue, x > 0", _kth_and_a_pass, essence)


def mask(device, rows, n, k, axis=-1, **kind):
    x, case = _rows(device, rows, n, k, axis, **kind)
    ways = {"torch.topk, scatter": usual.torch_mask, "np.partition, >=": usual.numpy_mask}
    return _mask_job(case, x, {"k": k, "axis": axis}, ways)


def masks(device, rows, n, k):
    x, case = _rows(device, rows, n, k)
    ways = {"torch.topk, scatter": partial(usual.torch_masks, most=k)}
    return _mask_job(case.replace("k=", "each k up to "), x, {"k": _draw(device, rows, 1, k)}, ways)


def _dense_topk(rows, items, k):
    """A plain call with as many rows and items."""
    return lambda x, **_: pytopk.topk(x.reshape(-1)[: items // rows * rows].reshape(rows, -1), k)


def lengths(device, rows, n, k, longest):
    x, case = _rows(device, rows, n, k)
    drawn = _draw(device, rows, 0, longest)
    ways = {"masked_fill, torch.topk": usual.torch_lengths, "np.where, argpartition": usual.numpy_lengths}
    dense = _dense_topk(rows, int(drawn.sum()), k)
    return Job(
        f"{case}, lengths up to {longest}",
        pytopk.topk,
        x,
        {"k": k, "lengths": drawn},
        ways,
        "dense topk",
        dense,
    )


def segments(device, count, longest, k, huge=0):
    torch.manual_seed(0)
    sizes = _draw(device, count, 0, longest)
    sizes[count // 3] += huge
    offsets = torch.cat([sizes.new_zeros(1), sizes.cumsum(0)])
    items = int(offsets[-1])
    if count * (longest + huge) <= MOST_PADDING * items:
        ways = {"pad, torch.topk": partial(usual.torch_padded_segments, longest=longest + huge)}
    elif count <= MOST_LOOPED_SEGMENTS:
        ways = {"a loop of torch.topk": partial(usual.torch_looped_segments, host_offsets=offsets.tolist())}
    else:
        ways = {"two torch.sort": usual.torch_sorted_segments}
    case = f"{count} of up to {longest} items{f', one of {huge}' if huge else ''}, k={k}"
    x, arguments = torch.randn(items, device=device), {"offsets": offsets, "k": k}
    return Job(case, pytopk.segmented_topk, x, arguments, ways, "dense topk", _dense_topk(count, items, k))


def _plain_topk(x, k, **_):
    return pytopk.topk(x, k)


def magnitudes(device, rows, n, k, **kind):
    x, case = _rows(device, rows, n, k, **kind)
    ways = {"abs, torch.topk, gather": usual.torch_magnitudes, "abs, np.argpartition": usual.numpy_magnitudes}
    return Job(case, pytopk.topk, x, {"k": k, "by": "abs"}, ways, "topk", _plain_topk, _magnitudes)


def ids(device, rows, n, k):
    x, case = _rows(device, rows, n, k)
    ways = {"torch.topk, index": usual.torch_ids, "np.argpartition, index": usual.numpy_ids}
    return Job(
        case, pytopk.topk, x, {"k": k, "ids": torch.randperm(n, device=device)}, ways, "topk", _plain_topk
    )


def _zero_fill(values, indices, n, axis):
    shape = usual.grad_shape(values, n, axis)
    # np.zeros would leave the work to whoever first touches the pages.
    return (
        values.new_zeros(shape)
        if torch.is_tensor(values)
        else np.empty(shape, values.dtype).view("u1").fill(0)
    )


def grad(device, rows, n, k, axis=-1):
    x, case = _rows(device, rows, n, k, axis)
    values, indices = pytopk.topk(x, k, axis)
    ways = {"zeros, scatter_": usual.torch_grad, "np.zeros, put_along_axis": usual.numpy_grad}
    arguments = {"indices": indices, "n": n, "axis": axis}
    return Job(
        case, pytopk.topk_grad, values, arguments, ways, "zero fill", _zero_fill, lambda x, result: result
    )


def router(device, tokens, experts, k):
    x, case = _rows(device, tokens, experts, k)
    ways = {"softmax, torch.topk": usual.torch_router}
    return Job(case, route, x, {"k": k}, ways, "topk", _plain_topk, _weights_twice, torch.allclose)


def listed_jobs(device):
    """For each item of the family, functions that make its jobs."""
    huge, scale = (2**24, 1) if device == "cpu" else (2**28, 8)

    def job(make, *sizes, **options):
        return partial(make, device, *sizes, **options)

    routers = [(1, 64, 2), (8, 256, 8), (4096, 160, 6), (65_536, 8, 2), (65_536, 256, 8)]
    return {
        "kthvalue": [
            job(kthvalue, 1, 1000, 500),
            job(kthvalue, 100_000 * scale, 9, 5),
            job(kthvalue, 16_384 * scale, 100, 50),
            job(kthvalue, 2000 * scale, 3000, 1500),
            job(kthvalue, 64, 50_257, 50),
            job(kthvalue, 64, 100_000, 90_000),
            job(kthvalue, 1000, 5000, 2500, axis=0),
            job(kthvalue, 1, 10**6, 500_000),
            job(kthvalue, 1, huge, huge // 2),
            job(kthvalue, 1, 2**24, 2),
            job(kthvalue, 1, 2**24, 2**23, data="two_values"),
            job(kthvalue, 1, 2**24, 2**23, dtype="float16"),
            job(kthvalue, 1, 2**23, 2**22, dtype="float64"),
            job(kthvalues, 64, 50_257, 100),
            job(kthvalues, 1000, 4000, 4000),
        ],
        "topk_mask": [
            job(mask, 8, 256, 8),
            job(mask, 500_000 * scale, 4, 2),
            job(mask, 16_384 * scale, 256, 8),
            job(mask, 64 * scale, 131_072, 50),
            job(mask, 1000, 5000, 500, axis=0),
            job(mask, 1, 2**24 * scale, 2**24 * scale // 10),
            job(masks, 64, 50_257, 100),
        ],
        "lengths": [
            job(lengths, 8, 200, 5, 200),
            job(lengths, 100_000 * scale, 32, 4, 32),
            job(lengths, 4096 * scale, 1000, 10, 1000),
            job(lengths, 64 * scale, 131_072, 2048, 131_072),
            job(lengths, 64 * scale, 131_072, 50, 4000),
        ],
        "segmented_topk": [
            job(segments, 10, 100, 5),
            job(segments, 10**6, 8, 2),
            job(segments, 10**6, 20, 4),
            job(segments, 5000 * scale, 2000, 16),
            job(segments, 200, 1000, 10, huge=2**24 * scale),
            job(segments, 50_000, 30, 10, huge=2**22 * scale),
        ],
        "abs": [
            job(magnitudes, 8, 256, 8),
            job(magnitudes, 4096 * scale, 1024, 32),
            job(magnitudes, 64 * scale, 131_072, 50, dtype="float16"),
            job(magnitudes, 1, 2**24 * scale, 2**24 * scale // 100),
        ],
        "ids": [
            job(ids, 1, 1000, 10),
            job(ids, 4096 * scale, 1024, 32),
            job(ids, 16 * scale, 10**6, 1000),
        ],
        "topk_grad": [
            job(grad, 8, 256, 2),
            job(grad, 16_384 * scale, 256, 2),
            job(grad, 64 * scale, 131_072, 1310),
            job(grad, 1000 * scale, 10_000, 100, axis=0),
            job(grad, 1, huge, huge // 100),
        ],
        "router": [job(router, *sizes) for sizes in routers if device == "cuda"],
    }
