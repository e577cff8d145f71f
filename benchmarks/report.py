"""Lines of results, each a dict from column to value, as Markdown and CSV."""

import csv
import math


def is_time(value):
    """A contender has None for a case that it cannot take, and NaN for one where it failed."""
    return value is not None and not math.isnan(value)


def ratios(lines, numerator, denominator):
    """(line, ratio of two columns) for the lines that have a time in both."""
    timed = (line for line in lines if is_time(line[numerator]) and is_time(line[denominator]))
    return [(line, line[numerator] / line[denominator]) for line in timed]


def _cell(value):
    if value is None:
        return ""
    if isinstance(value, float):
        if math.isnan(value):
            return "failed"
        return f"{value:.2f}" if value < 10 else f"{value:.1f}"
    return str(value)


def _print_cells(cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_table(title, lines):
    """Prints each line as soon as it is measured, and returns them all."""
    print(f"\n{title}\n")
    printed = []
    for line in lines:
        if not printed:
            _print_cells(line)
            _print_cells("---" if isinstance(value, str) else "--:" for value in line.values())
        _print_cells(map(_cell, line.values()))
        printed.append(line)
    return printed


def _rounded(value):
    """Further digits are noise, and saved results are committed."""
    return float(f"{value:.5g}") if isinstance(value, float) else value


def save_csv(path, lines, **circumstances):
    """What holds for all the lines, such as the GPU's name, stands in further columns of the first."""
    lines = [*(line | circumstances for line in lines[:1]), *lines[1:]]
    with open(path, "w", newline="") as file:
        columns = dict.fromkeys(column for line in lines for column in line)
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows({column: _rounded(value) for column, value in line.items()} for line in lines)
