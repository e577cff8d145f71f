"""Lines of results, each a dict from column to value, as Markdown and CSV."""

import contextlib
import csv
import itertools
import math


def is_time(value):
    """A contender has None for a case that it cannot take, and NaN for one where it failed."""
    return value is not None and not math.isnan(value)


def ratios(lines, numerator, denominator):
    """(line, ratio of two columns) for the lines that have a time in both."""
    timed = (line for line in lines if is_time(line[numerator]) and is_time(line[denominator]))
    return [(line, line[numerator] / line[denominator]) for line in timed]


def cell(value):
    if value is None:
        return ""
    if isinstance(value, float):
        if math.isnan(value):
            return "failed"
        return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"
    return str(value)


def _row(cells):
    return "| " + " | ".join(cells) + " |"


def table_rows(lines):
    """The rows of a Markdown table, each as soon as its line is there."""
    for number, line in enumerate(lines):
        if number == 0:
            yield _row(line)
            yield _row("---" if isinstance(value, str) else "--:" for value in line.values())
        yield _row(map(cell, line.values()))


def print_table(title, lines):
    """Prints each line as soon as it is measured, and returns them all."""
    print(f"\n{title}\n")
    shown, kept = itertools.tee(lines)
    for row in table_rows(shown):
        print(row, flush=True)
    return list(kept)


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


def _parsed(text):
    for number_type in (int, float):
        with contextlib.suppress(ValueError):
            return number_type(text)
    return text or None


def load_csv(path):
    with open(path, newline="") as file:
        return [{column: _parsed(text) for column, text in line.items()} for line in csv.DictReader(file)]
