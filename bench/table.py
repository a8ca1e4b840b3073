"""Prints each of rdmasan's costs beside its baseline, as a Markdown table. Each file PART_rows.py is one part.

The exit code is 1 if a row missed its limit, 3 if none did but one was too noisy to tell, and otherwise 0.
"""

import argparse
import contextlib
import importlib
import sys
import tempfile
from collections.abc import Iterable, Iterator

from measure import SOURCE, Row


def print_table(rows: Iterable[Row]) -> int:
    """Returns the exit code."""
    print("| Work | Baseline | Measured | Result | Limit |\n|---|---|---|---|---|")
    outcomes = set()
    for row in rows:
        outcomes.add(row.outcome())
        judged = row.limit() and f"{row.limit()}: {row.outcome()}"
        print(f"| {row.work} | {row.baseline} | {row.measured} | {row.result_text()} | {judged} |", flush=True)
    return 1 if "missed" in outcomes else 3 if "inconclusive" in outcomes else 0


def rows_of(parts: Iterable[str]) -> Iterator[Row]:
    for part in parts:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            yield from importlib.import_module(f"{part}_rows").rows()


def main() -> int:
    parts = sorted(path.name.removesuffix("_rows.py") for path in (SOURCE / "bench").glob("*_rows.py"))
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("part", nargs="*", help=f"{', '.join(parts)} (default: all)")
    chosen = parser.parse_args().part
    if not set(chosen) <= set(parts):
        parser.error("the parts are " + ", ".join(parts))
    return print_table(rows_of(chosen or parts))


if __name__ == "__main__":
    sys.exit(main())
