"""How fast `report` judges a trace, and how much memory that takes."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import BUILD, RDMASAN, Command, Result, Row, cell, difference, interleaved, peak_memory, ratio, wall_time


def trace(events: int, live: int) -> Command:
    name = f"{events}-{live}.trace"
    subprocess.run([BUILD / "bench/make_trace", name, str(events), str(live)], check=True)
    return [RDMASAN, "report", name]


def rows() -> Iterator[Row]:
    small, large, crowded = trace(10**6, 2000), trace(10**7, 2000), trace(10**6, 10**6)
    one, ten = interleaved(wall_time, small, large)
    yield Row("`report` on 1 and on 10 million events", cell(one, "ms", 1e3), cell(ten, "ms", 1e3), ratio(one, ten))
    few, many = interleaved(peak_memory, small, crowded, rounds=3)
    yield Row("Its memory with 2,000 and with a million live objects", cell(few, "MB", 1e-6), cell(many, "MB", 1e-6),
              difference(few, many, "{:.0f} bytes each", 1 / 998_000))
    sizes = [Path(command[-1]).stat().st_size for command in (small, large)]
    yield Row("The traces of 1 and of 10 million events", f"{sizes[0] / 1e6:.1f} MB", f"{sizes[1] / 1e6:.0f} MB",
              Result(sizes[1] / 1e7, 0, "{:.1f} bytes each"))
