"""This process's time, and its memory as Linux reports it."""

import re
import timeit
from pathlib import Path


def milliseconds(function, runs=1, prepare="pass"):
    """Of the quickest run."""
    return 1e3 * min(timeit.repeat(function, prepare, repeat=runs, number=1))


def figure(file, name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self", file).read_text())[1])


def peak_bytes():
    return figure("status", "VmHWM") * 1024


def restart_peak():
    """From what is resident now."""
    Path("/proc/self/clear_refs").write_text("5")
