"""Looks for cliffs: across shapes (grid, map), between strategies (borders), in data, types and layouts."""

import argparse
import time

from contenders import Contest
from report import save_csv
from sweeps.borders import sweep_borders
from sweeps.grid import sweep_grid
from sweeps.map import sweep_map
from sweeps.variants import VARIED, sweep_variants
from timing import GpuTimer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modes", nargs="+", choices=["grid", "map", "borders", *VARIED], default=["grid"])
    parser.add_argument("--points", type=int, default=512, help="of the grid")
    parser.add_argument("--borders", type=int, default=100, help="how many to time")
    parser.add_argument("--seed", type=int, default=0, help="of the grid and the borders")
    parser.add_argument("--csv", help="also save every point in this file")
    arguments = parser.parse_args()

    contest = Contest(GpuTimer(repeats=3))
    print(f"GPU time of a call on {contest.timer.gpu.name}")
    lines = []
    for mode in arguments.modes:
        start = time.perf_counter()
        if mode == "grid":
            found = sweep_grid(contest, arguments.points, arguments.seed)
        elif mode == "map":
            found = sweep_map(contest)
        elif mode == "borders":
            found = sweep_borders(contest, arguments.borders, arguments.seed)
        else:
            found = sweep_variants(contest, mode)
        print(f"\nThe {mode} sweep took {time.perf_counter() - start:.0f} s.")
        lines += [{"mode": mode, **line} for line in found]
    if arguments.csv:
        save_csv(arguments.csv, lines, gpu=contest.timer.gpu.name)
    contest.exit_if_failed()


if __name__ == "__main__":
    main()
