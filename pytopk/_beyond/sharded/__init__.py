"""Top-k of a tensor that is spread over the ranks of torch.distributed. Only the submodules import torch."""

from typing import Any, Literal, SupportsIndex

from pytopk._core.array_types import Array, TorchTensor
from pytopk._core.results import TopK


def sharded_topk(
    shard: TorchTensor[Array],
    k: SupportsIndex,
    axis: SupportsIndex = -1,
    *,
    group: Any = None,
    largest: bool = True,
    sorted: bool = True,
    nan: Literal["largest", "last"] = "largest",
    by: Literal["abs"] | None = None,
    ids: Any = None,
    index_dtype: Any = None,
) -> TopK[Array]:
    """Select from a tensor whose shards lie along ``axis``, in the rank order of a process group.

    Every rank of the group must call this, and each gets bit for bit what :func:`topk` gives on the whole.
    Only k candidates a row leave each rank. The call waits for the other ranks, and under NCCL for the GPU.

    A bad argument or a lack of memory on any rank raises the same error on all of them, which names that
    rank. The group stays usable. The other arguments and errors are those of :func:`topk`.

    :param shard: This rank's part: a PyTorch tensor that needs no gradient. It may have any length along
        ``axis``, also 0. Its other extents, dtype and type of device are the same on all ranks.
    :param k: From 0 to the length of a whole row.
    :param axis: An integer.
    :param group: The process group, by default that of all ranks.
    :param sorted: It changes nothing: the result is always sorted, so that all ranks hold the same order.
    :param ids: Integers that broadcast to ``shard``, to return in place of positions.
    :returns: :class:`TopK` ``(values, indices)`` on the device of ``shard``, with indices along the whole.
    :raises ValueError: The ranks' calls differ, ``shard`` needs a gradient, or this rank is not in ``group``.
    :raises RuntimeError: torch.distributed is not initialized.
    """
    from pytopk._beyond.sharded.course import enter

    options = {"largest": largest, "sorted": sorted, "nan": nan, "by": by, "index_dtype": index_dtype}
    return enter(shard, k, axis, group, ids, options)
