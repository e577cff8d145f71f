"""The state that an accumulator's pickle holds: plain data, which docs/accumulator.md describes."""

import pickle
from typing import Any

import numpy as np

from pytopk._beyond.kinds import Kind
from pytopk._beyond.merging import Best
from pytopk._core.view import HOST, INT64, NATIVE_ITEMS, Item, View, device_name
from pytopk._cuda import staging
from pytopk._tiles.views import view_of

VERSION = 1

Spans = list[tuple[int, int]]


def _to_bytes(view: View) -> bytes:
    words = staging.send(view, HOST, 0).as_words()
    return words.astype(f"<u{view.item.size}", copy=False).tobytes()


def _from_bytes(data: bytes, shape: tuple[int, ...], item: Item) -> View:
    words = np.frombuffer(data, f"<u{item.size}").astype(f"=u{item.size}", copy=False).reshape(shape)
    return view_of(words, item)


def dump(
    options: dict[str, Any], kind: Kind | None, parts: tuple[Best, ...], ranges: Spans
) -> dict[str, Any]:
    state = {"version": VERSION, "options": options, "ranges": ranges}
    if kind is None:
        return state
    return state | {
        "library": kind.library,
        "device": device_name(kind.device),
        "dtype": kind.item.name,
        "parts": [(part.values.shape, _to_bytes(part.values), _to_bytes(part.indices)) for part in parts],
    }


def load(state: dict[str, Any]) -> tuple[dict[str, Any], Kind | None, tuple[Best, ...], Spans]:
    """The parts stay on the host, so that loading needs neither their device nor their library."""
    if state["version"] != VERSION:
        raise pickle.UnpicklingError(
            f"the accumulator was stored in version {state['version']} of the format, but this pytopk reads "
            f"version {VERSION}; upgrade it"
        )
    if "parts" not in state:
        return state["options"], None, (), []
    item = next(item for item in NATIVE_ITEMS if item.name == state["dtype"])
    parts = tuple(
        Best(_from_bytes(values, shape, item), _from_bytes(indices, shape, INT64))
        for shape, values, indices in state["parts"]
    )
    shape = parts[0].values.shape
    axis = state["options"]["axis"] % len(shape)
    device = HOST if state["device"] == "cpu" else int(state["device"].removeprefix("cuda:"))
    kind = Kind(state["library"], device, item, axis, shape[:axis] + shape[axis + 1 :])
    return state["options"], kind, parts, state["ranges"]
