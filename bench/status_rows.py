"""How long `status` takes in a guest with many MRs."""

import subprocess
from collections import defaultdict
from collections.abc import Iterator

from measure import BUILD, RDMASAN, SOURCE, Command, Row, cell, difference


def rows() -> Iterator[Row]:
    command: Command = [RDMASAN, "lab", "--", "bash", SOURCE / "bench/status.sh", BUILD / "tests/programs/hoards"]
    samples: dict[int, list[float]] = defaultdict(list)
    for line in subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True).splitlines():
        held, began, ended = line.split()
        samples[int(held)].append(float(ended) - float(began))
    for count in 10_000, 100_000:
        yield Row(f"`status` beside no MRs, and beside {count:,}", cell(samples[0], "s"), cell(samples[count], "s"),
                  difference(samples[0], samples[count], "{:.0f} µs each", 1e6 / count))
