"""What `watch` and `run` add to a guest's instructions, on Soft-RoCE."""

from collections.abc import Iterator

from counts import compared, counts_of
from measure import BUILD, Row


def rows() -> Iterator[Row]:
    counts = counts_of("nvme.sh", "3", "2000", "20", "plain", "lifecycle", "all", "again")
    for title, work, variant, limit in [
        ("4 KiB NVMe-oF read, all checks", "read", "all", 1.10),
        ("The same with `--checks lifecycle`", "read", "lifecycle", 1.02),
        ("NVMe controller reset, all checks", "reset", "all", 1.6),
        ("The same with `--checks lifecycle`", "reset", "lifecycle", 1.2),
    ]:
        yield compared(title, counts[work, "plain"], counts[work, "again"], counts[work, variant], limit)
    counts = counts_of("registrations.sh", BUILD / "bench/verbs_load", "plain", "run", "pid", "again")
    for title, variant in [("Register and deregister an MR, under `run`", "run"),
                           ("The same under `watch --pid`", "pid")]:
        yield compared(title, counts["register", "plain"], counts["register", "again"], counts["register", variant])
