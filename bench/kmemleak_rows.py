"""What kmemleak adds to the same work as `watch`. The first run builds the lab's debug kernel."""

from collections.abc import Iterator

from counts import compared, counts_of
from measure import Row


def rows() -> Iterator[Row]:
    sizes = "2", "100", "1"
    off = counts_of("nvme.sh", *sizes, "plain", "again", lab_options=("--kernel=debug", "--append=kmemleak=off"))
    on = counts_of("nvme.sh", *sizes, "kmemleak", lab_options=("--kernel=debug",))
    for title, work in ("4 KiB NVMe-oF read", "read"), ("NVMe controller reset", "reset"):
        yield compared(f"{title} on the debug kernel, with kmemleak in rdmasan's place", off[work, "plain"],
                       off[work, "again"], on[work, "kmemleak"])
