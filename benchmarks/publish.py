"""Draws the manual's pictures, and rewrites its benchmark tables, from the saved results in results/."""

import argparse
import re
import sys
from pathlib import Path

from publishing.passages import PASSAGES

ROOT = Path(__file__).resolve().parents[1]
MARKED_PASSAGE = re.compile(r"(<!-- publish\.py: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def updated(text):
    return MARKED_PASSAGE.sub(lambda found: f"{found[1]}\n{PASSAGES[found[2]]()}\n\n{found[3]}", text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is outdated")
    arguments = parser.parse_args()

    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        text = page.read_text("utf-8")
        if updated(text) == text:
            continue
        if arguments.check:
            sys.exit(f"{page} differs from the saved results. Run `python benchmarks/publish.py`.")
        page.write_text(updated(text), "utf-8")
    if not arguments.check:
        from publishing.pictures import draw_all  # here, so that the check needs no matplotlib

        draw_all(ROOT / "docs" / "pictures")


if __name__ == "__main__":
    main()
