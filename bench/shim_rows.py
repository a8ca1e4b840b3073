"""What `run` adds to each call of a program."""

import re
import subprocess
from collections.abc import Iterator

from measure import BUILD, RDMASAN, Command, Row, cell, difference, interleaved, ratio


def own_time(command: Command) -> float:
    """The time of one operation in nanoseconds, as the program measures it."""
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return float(re.findall(r"^took (\S+)", output, re.M)[0])


def load(*arguments: str) -> Command:
    return [BUILD / "bench/verbs_load", *arguments]


def added(work: str, command: Command, *options: str, at_most: float | None = None) -> Row:
    plain, watched = interleaved(own_time, command, [RDMASAN, "run", *options, "--", *command])
    return Row(work, cell(plain, "ns"), cell(watched, "ns"), difference(plain, watched, "{:+.1f} ns"), at_most)


def rows() -> Iterator[Row]:
    yield added("Post and poll, 64 QPs and 1,000 MRs", load("post", "10000000"), at_most=15)
    yield added("The same in two threads", load("post", "10000000", "2"), at_most=15)
    yield added("The same with `--checks lifecycle`", load("post", "30000000"), "--checks=lifecycle")
    heaptrack, watched = interleaved(own_time, ["heaptrack", "-o", "heap", *load("malloc", "200000")],
                                     [RDMASAN, "run", "--", *load("create", "200000")])
    yield Row("Create and destroy 20 frames deep, beside heaptrack on malloc and free", cell(heaptrack, "ns"),
              cell(watched, "ns"), ratio(heaptrack, watched))
    yield added("malloc and free of unregistered memory", load("malloc", "20000000"))
