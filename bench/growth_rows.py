"""Whether a cost grows faster than its job. The baseline is the usual size, and the other column is ten times that."""

import os
import resource
import subprocess
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median

from measure import BUILD, RDMASAN, Command, Result, Row, cell, interleaved, own_time, peak_memory, ratio

# A larger job fits the processor's caches less well. A cost that grew with the square would give 100.
LINEAR = 15


def scaled(work: str, size: int) -> Command:
    return [RDMASAN, "run", "--quiet", "--", "env", "FAKE_VERBS_REFUSES=1", BUILD / "bench/scale_load", work, str(size)]


def cpu_time(command: Command) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    assert subprocess.run(command).returncode in (0, 23), command
    return used() - before


def with_suppressions(findings: int, patterns: int) -> Command:
    report = ("unreferenced object 0xffff8881{0:08x} (size 64):\n  backtrace:\n"
              "    [<0000000012345678>] kmalloc+0x1/0x9\n"
              "    [<0000000012345678>] make_thing_{0}+0x1/0x9 [nvme_rdma]\n")
    Path(f"{findings}.log").write_text("".join(report.format(i) for i in range(findings)))
    Path(f"{patterns}.supp").write_text("".join(f"*:make_other_{i}*\n" for i in range(patterns)))
    return [RDMASAN, "explain", "--quiet", f"--suppressions={patterns}.supp", f"{findings}.log"]


def time_rows() -> Iterator[Row]:
    few, *larger = interleaved(own_time, *(scaled("dereg", size) for size in (10, 10_000, 100_000)), rounds=5)
    for size, many in zip(("10,000", "100,000"), larger):
        yield Row(f"Deregistering an MR beside 10 QPs, and beside {size}", cell(few, "ns"), cell(many, "ns"),
                  ratio(few, many), at_most=2)
    for work, usual, large in [
        ("CPU time for 30,000 refused destroys", scaled("refused", 15_000), scaled("refused", 150_000)),
        ("CPU time for 4,000 suppressions and 50 findings", with_suppressions(50, 4000),
         with_suppressions(500, 40_000)),
    ]:
        one, ten = interleaved(cpu_time, usual, large, rounds=5)
        yield Row(work, cell(one, "ms", 1e3), cell(ten, "ms", 1e3), ratio(one, ten), at_most=LINEAR)


def memory_rows() -> Iterator[Row]:
    for things, work, size in [("different stacks", "stacks", 2000), ("threads", "threads", 100),
                               ("QPs of depth 4,096", "deep", 1000)]:
        one, ten = interleaved(peak_memory, scaled(work, size), scaled(work, 10 * size), rounds=3)
        each = (median(ten) - median(one)) / (9 * size) / 1e3
        yield Row(f"Memory of the larger process, for {size:,} {things}", cell(one, "MB", 1e-6),
                  f"{cell(ten, 'MB', 1e-6)}, or {each:.0f} KB each", ratio(one, ten), at_most=10)


def soak_rows() -> Iterator[Row]:
    rounds = 15_000
    output = subprocess.check_output(
        [RDMASAN, "run", "--quiet", "--", BUILD / "bench/churn", "all", str(rounds), BUILD / "bench/libconnection.so"],
        env=os.environ | {"LD_LIBRARY_PATH": str(BUILD / "bench")}, text=True)
    readings = [[int(size) * 1024 for size in line.split()] for line in output.splitlines()]
    for process, sizes in zip(("the program", "rdmasan"), zip(*readings[1:])):
        # The heap grows in steps whenever it reaches a new peak. Memory that is never freed raises every reading.
        rise = median(after - before for before, after in pairwise(sizes)) / (rounds / 5)
        yield Row(f"Memory of {process} after 6,000 and 15,000 rounds of forks, dlopens and connections",
                  f"{sizes[0] / 1e6:.2f} MB", f"{sizes[-1] / 1e6:.2f} MB", Result(rise, 0, "{:.0f} bytes a round"),
                  at_most=20)


def rows() -> Iterator[Row]:
    yield from time_rows()
    yield from memory_rows()
    yield from soak_rows()
