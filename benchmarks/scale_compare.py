"""Times top-k beyond one array, and its memory, at one size and at ten times that size."""

import argparse
import importlib
import pkgutil

import scale

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[module.name for module in pkgutil.iter_modules(scale.__path__)])
    parser.add_argument("options", nargs=argparse.REMAINDER, help="the part's own; --help lists them")
    arguments = parser.parse_args()
    importlib.import_module(f"scale.{arguments.part}").main(arguments.options)
