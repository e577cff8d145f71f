"""A regular grid over n and k, for one row and for a batch."""

from cases import Case
from report import print_table

from sweeps.points import measured

# Decimal, since powers of two are what kernels get tuned on.
SIZES = [factor * 10**exponent for exponent in range(8) for factor in (1, 3)]
ROW_LENGTHS = [n for n in SIZES if 100 <= n <= 10**7]
BATCH_ITEMS = 3 * 10**7


def _lines(contest):
    for n in ROW_LENGTHS:
        for rows in (1, BATCH_ITEMS // n):
            for case in (Case(rows, n, k) for k in SIZES if k <= n):
                yield {**case.columns("dtype"), **measured(contest, case, ["pytopk", "torch"])}


def sweep_map(contest):
    return print_table("Each n and k", _lines(contest))
