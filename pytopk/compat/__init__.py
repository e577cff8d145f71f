"""Other libraries' signatures over pytopk's functions. Neither module imports its library."""

from pytopk.compat import numpy, torch

__all__ = ["numpy", "torch"]
