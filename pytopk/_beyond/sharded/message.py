"""The one collective: every rank sends as many bytes to all."""

from collections.abc import Callable
from typing import Any, cast

import torch
import torch.distributed as dist

HEADER_BYTES = 16  # the length of the shard and the digest of the terms, as int64

# The older name is deprecated where the newer one exists.
_all_gather = getattr(dist, "all_gather_single", None) or dist.all_gather_into_tensor


def lasting[Function: Callable[..., Any]](function: Function) -> Function:
    """For one that makes tensors which later calls write, in inference mode or outside it."""
    return cast(Function, torch.inference_mode(False)(function))


def upload(target: Any, integers: Any) -> None:
    target.copy_(torch.tensor(integers, dtype=target.dtype, device="cpu"), non_blocking=True)


class Message:
    """Buffers for a multiple of HEADER_BYTES. Using them takes no more GPU memory."""

    @lasting
    def __init__(self, size: int, ranks: int, device: Any) -> None:
        self.sent = torch.empty(size, dtype=torch.uint8, device=device)
        self.received = self.sent.new_empty((ranks, size))
        self._all_received = self.received.view(-1)
        self._header: tuple[int, int] | None = None
        self._headers = self.received.view(torch.int64)[:, :2].T
        self._packed_headers = self._headers.new_empty((2, ranks))

    def exchange(self, group: Any) -> None:
        _all_gather(self._all_received, self.sent, group)

    def exchange_headers(self, group: Any, length: int, digest: int) -> list[list[int]]:
        """Exchanges the whole message, waits for it, and returns the ranks' lengths and their digests."""
        if self._header != (length, digest):
            upload(self.sent.view(torch.int64)[:2], (length, digest))
            self._header = length, digest
        self.exchange(group)
        headers: list[list[int]] = self._packed_headers.copy_(self._headers).tolist()
        return headers
