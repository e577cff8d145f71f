"""What the cases must reach, and what one has reached.

A strategy is the one in the plan of the very call, and a fallback is counted by the code that runs it.
"""

from support.data import DTYPES
from support.layouts import LAYOUTS

from soak.cases import FUNCTIONS

# The fallbacks of each strategy.
_STRATEGIES = {
    "cpu": {
        "lanes": [],
        "argmax": [],
        "rows": ["rescans", "tightenings"],
        "parts": ["rescans", "tightenings"],
        "columns": ["rescans", "tightenings"],
        "ragged": ["rescans", "tightenings", "radix_selects"],
        "transfer": [],
    },
    "cuda": {
        "lanes": [],
        "warp": ["rescans"],
        "block": ["rescans", "tightenings"],
        "columns": ["rescans"],
        "grid": ["radix_selects"],
        "radix": ["radix_selects"],
        "sort": [],
        "bracket": ["rescans", "radix_selects"],
        "ragged": ["rescans", "tightenings"],
        "transfer": [],
    },
}
_CHOSEN_SHARE = 5  # one in so many of a strategy's due must be the planner's own choice


def marks(case, library, strategy, counts):
    """Pairs of a heading and a name."""
    yield from {
        "library": library,
        "function": case.name,
        "type": case.dtype.name,
        "layout": case.layout,
    }.items()
    if case.is_tiled:
        yield "function", "tiled"
    if strategy:
        route = case.route or {}
        yield "strategy", strategy
        if not (route.get("strategy") or route.get("all_cpu_threads")):
            yield "unforced strategy", strategy
        yield from (("fallback", f"{strategy} {name}") for name, count in counts.items() if count)


def gaps(tally, device, least):
    """A line for each mark with too few cases."""
    strategies = _STRATEGIES[device]
    names = {
        "function": [*FUNCTIONS, "tiled"],
        "type": [dtype.name for dtype in DTYPES],
        "layout": LAYOUTS,
        "strategy": strategies,
        "fallback": [f"{strategy} {name}" for strategy, names in strategies.items() for name in names],
    }
    due = {(heading, name): least for heading, each in names.items() for name in each}
    due |= {("unforced strategy", name): least // _CHOSEN_SHARE for name in strategies}
    return [
        f"{' '.join(mark)}: {tally[mark]} cases, of {due[mark]} due"
        for mark in due
        if tally[mark] < due[mark]
    ]
