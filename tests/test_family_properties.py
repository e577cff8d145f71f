"""Seeded random problems for the whole family."""

import numpy as np
import pytest
from support.data import DTYPES, KINDS, all_orderings, make
from support.family import Rows, check_segments, integers, offsets_of, spread
from support.layouts import LAYOUTS


@pytest.mark.parametrize("seed", range(60))
def test_any_problem(device, seed):
    rng = np.random.default_rng(seed)

    def pick(choices):
        return choices[rng.integers(len(choices))]

    n = int(2 ** rng.uniform(0, 17))
    k, rows = int(n ** rng.random()), int(min(2**17 / n, 2000) ** rng.random())
    dtype, axis = pick(DTYPES), pick([0, 1, 1])
    order = pick(all_orderings(dtype))
    layout = LAYOUTS[pick(list(LAYOUTS))] if dtype.kind in "iuf" else np.copy
    items = make((rows, n), dtype, pick(KINDS), seed)
    x = layout(np.moveaxis(items, 1, axis))

    Rows(device, x, axis, **order).check_kth_and_mask(k, n + 1 - k, integers(rows, 1, n, seed))
    ragged = Rows(device, x, axis, lengths=integers(rows, -1, n + 1, seed), **order)
    ragged.check_topk_and_mask(k)
    ragged.check_mask(integers(rows, 0, n, seed))
    check_segments(device, layout(items.ravel()), offsets_of(spread(rows, n, seed)), k, **order)
