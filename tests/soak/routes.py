"""What a case forces on the planners. Zero leaves a choice to them."""

from support.devices import FAULTS

from pytopk._testing import INSTRUCTION_SETS

_LAUNCH_SHAPES = {
    "lanes": {"split": (0, 1, 2, 4, 8, 16, 32)},
    "warp": {"split": (0, 8, 16, 32)},
    "block": {"threads": (0, 0, 32, 128, 1024), "split": (0, 1, 2, 4, 8)},
    "columns": {},
    "grid": {},
    "radix": {},
    "sort": {},
    "bracket": {"threads": (0, 128), "samples": (0, 1, 5), "split": (0, 1, 4)},
    "ragged": {},
}
_FOR_ROWS = {"lanes": 1, "warp": 6, "block": 3, "columns": 2, "grid": 3, "radix": 1, "sort": 1}
# The weight of each strategy, by what the rows are like. Any other would give each segment the room of all.
GPU_STRATEGIES = {
    "whole": _FOR_ROWS,
    "kth": _FOR_ROWS | {"bracket": 20},
    "ragged": _FOR_ROWS | {"columns": 0, "ragged": 8},
    "segments": {"ragged": 4, "block": 1},
}


def _fault(dice, share):
    return dice.pick(FAULTS) if dice.chance(share) else {}


def cpu_route(dice):
    route = {"instruction_set": dice.pick(INSTRUCTION_SETS), "all_cpu_threads": dice.chance(0.55)}
    return route | _fault(dice, 0.7)


def gpu_route(dice, strategies):
    """`strategies` is one of GPU_STRATEGIES, or empty."""
    if not strategies or dice.chance(0.5):
        return _fault(dice, 0.5)
    strategy = dice.weighted(strategies)
    shape = {name: dice.pick(choices) for name, choices in _LAUNCH_SHAPES[strategy].items()}
    return {"strategy": strategy, **shape, **_fault(dice, 0.6)}


def without_strategy(route):
    """For a case that the strategy cannot run."""
    return {name: each for name, each in route.items() if name in ("fault", "tile_bytes")}
