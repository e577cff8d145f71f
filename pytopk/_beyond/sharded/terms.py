"""What all the ranks of a call must agree on."""

import hashlib
from typing import Any, NamedTuple

import torch

from pytopk._beyond.kinds import view_chunk
from pytopk._core.options import parse_integer
from pytopk._core.rules import parse_count
from pytopk._request import Request


class Terms(NamedTuple):
    k: int
    axis: int  # from 0
    other_extents: tuple[int, ...]
    dtype: str
    device: str  # its type
    largest: bool
    sorted: bool
    nan: Any
    by: Any
    has_ids: bool
    index_dtype: str

    def digest(self) -> int:
        """Stands for the terms in a header. It is the same in every process, unlike `hash`."""
        return int.from_bytes(hashlib.blake2b(repr(self).encode(), digest_size=8).digest(), signed=True)

    def misfit(self, total: int) -> str | None:
        """Why whole rows of this length cannot be selected from, if they cannot."""
        if self.k > total:
            return f"k={self.k} is out of range: the shards of all ranks hold {total} items a row"
        if not self.has_ids and total > (2**31 if self.index_dtype == "int32" else 2**63 - 1):
            return f"index_dtype={self.index_dtype} cannot number the {total} items of a row on all ranks"
        return None


def read_terms(shard: Any, k: Any, axis: Any, ids: Any, options: dict[str, Any]) -> Terms:
    """Checks this rank's arguments."""
    if not isinstance(shard, torch.Tensor):
        raise TypeError(f"shard must be a PyTorch tensor, not {type(shard).__name__}")
    kind, _, _ = view_chunk(shard, parse_integer("axis", axis), "shard")
    call = Request("topk", shard, 0, kind.axis, ids=ids, **options).check_alone()  # k may exceed a shard
    return Terms(
        parse_count("k", k),
        kind.axis,
        kind.other_extents,
        kind.item.name,
        "cuda" if shard.is_cuda else "cpu",
        bool(options["largest"]),
        bool(options["sorted"]),
        str(options["nan"]),
        options["by"] and str(options["by"]),
        ids is not None,
        call.items[1].name,
    )
