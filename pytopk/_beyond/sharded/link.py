"""What lasts from one call on a process group to the next."""

import weakref
from typing import Any

import torch
import torch.distributed as dist

from pytopk._beyond.sharded.candidates import Candidates
from pytopk._beyond.sharded.message import HEADER_BYTES, Message, upload
from pytopk._beyond.sharded.terms import Terms

_REPORT_BYTES = 2048  # hold the terms of any shape, and the start of an error's text
_MOST_KEPT_BYTES = 4 << 20  # of received messages; beside more, new buffers and a collective cost little
_MOST_KEPT_CALLS = 64


class Link:
    """Headers and reports go on a device that no bad argument can change, in buffers that exist already."""

    def __init__(self, group: Any, shard: Any) -> None:
        self.ranks = group.size()
        self._device_types = [pair.partition(":")[0] for pair in dist.get_backend_config(group).split(",")]
        self._device = torch.device("cpu") if "cpu" in self._device_types else _own_gpu(group, shard)
        self._stream = torch.cuda.current_stream(self._device) if self._device.type == "cuda" else None
        self._bare_header = Message(HEADER_BYTES, self.ranks, self._device)
        self._reports = Message(_REPORT_BYTES, self.ranks, self._device)
        self.kept: dict[Terms, Candidates] = {}  # making them takes longer than a small call
        self.last: Candidates | None = None  # those of the last good call, if they were kept

    @property
    def opening(self) -> Message:
        """The first message of the next call. It has one size on all ranks."""
        return self._bare_header if self.last is None else self.last.message

    def keep(self, candidates: Candidates) -> None:
        received = candidates.message.received
        if received.device != self._device or received.numel() > _MOST_KEPT_BYTES:
            self.last = None
            return
        if candidates.terms not in self.kept:
            held = sum(other.message.received.numel() for other in self.kept.values())
            if held + received.numel() > _MOST_KEPT_BYTES or len(self.kept) == _MOST_KEPT_CALLS:
                self.kept.clear()
        self.last = self.kept[candidates.terms] = candidates

    def follow_stream(self) -> None:
        """Orders this call's use of the buffers after that of the last."""
        if self._stream is None:
            return
        if torch.cuda.is_current_stream_capturing():
            raise RuntimeError("sharded_topk waits for the other ranks, so a CUDA graph cannot capture it")
        current = torch.cuda.current_stream(self._device)
        if current != self._stream:
            current.wait_stream(self._stream)
            self._stream = current

    def check_device(self, device: Any) -> None:
        # On another GPU, NCCL would wait for all ranks to open a new communicator.
        if device != self._device and (self._stream is not None or device.type not in self._device_types):
            raise ValueError(f"shard is on {device}, but the group sends from {self._device} on this rank")

    def exchange_reports(self, group: Any, report: bytes) -> list[bytes]:
        upload(self._reports.sent, list(report[:_REPORT_BYTES].ljust(_REPORT_BYTES)))
        self._reports.exchange(group)
        return [bytes(row).rstrip(b" ") for row in self._reports.received.tolist()]


def _own_gpu(group: Any, shard: Any) -> Any:
    if group.bound_device_id is not None:
        return group.bound_device_id
    if isinstance(shard, torch.Tensor) and shard.is_cuda:
        return shard.device
    return torch.device("cuda", torch.cuda.current_device())


_links: weakref.WeakKeyDictionary[Any, Link] = weakref.WeakKeyDictionary()


def link_of(group: Any, shard: Any) -> Link:
    link = _links.get(group)
    if link is None:
        link = _links[group] = Link(group, shard)
    return link


def resolve_group(group: Any) -> Any:
    if not dist.is_initialized():
        raise RuntimeError("torch.distributed is not initialized; call its init_process_group first")
    if group is None:
        return dist.group.WORLD
    if isinstance(group, dist.ProcessGroup):
        return group
    if isinstance(group, int) and group == dist.GroupMember.NON_GROUP_MEMBER:
        raise ValueError(f"rank {dist.get_rank()} is not in group; only its members may call sharded_topk")
    raise TypeError(f"group must be a ProcessGroup or None, not {type(group).__name__}")
