"""How fast `explain` reads logs."""

from collections.abc import Iterator

from measure import RDMASAN, SOURCE, Command, Row, cell, interleaved, peak_memory, rate, wall_time

LOGS = SOURCE / "tests/fixtures/logs"


def rows() -> Iterator[Row]:
    sample = (LOGS / "healthy.txt").read_bytes()
    one_line = sample.replace(b"\n", b" ")
    reports = b"".join((LOGS / f"{name}.txt").read_bytes() for name in ("nvmet-qp-leak", "rpcrdma-pd", "sysrq-panic"))
    for work, text, megabytes, limit in [("1 GB of a healthy log", sample, 1000, None),
                                         ("100 MB on one line", one_line, 100, None),
                                         ("50 MB that is all reports", reports, 50, 100)]:
        with open("log", "wb") as log:
            log.writelines([text] * (megabytes * 10**6 // len(text)))
        command: Command = [RDMASAN, "explain", "log"]
        grep, explain = interleaved(wall_time, ["grep", "-c", "WARNING", "log"], command, rounds=5)
        yield Row(f"`explain` on {work}, beside `grep -c`", cell(grep, "ms", 1e3),
                  f"{cell(explain, 'ms', 1e3)}, in {peak_memory(command) / 1e6:.0f} MB",
                  rate(megabytes, explain, "{:.0f} MB/s"), at_least=limit)
