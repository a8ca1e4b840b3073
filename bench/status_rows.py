"""What a neighbour's many MRs cost `status` and `run`, in a guest's instructions."""

from collections.abc import Iterator

from counts import compared, counts_of
from measure import BUILD, Row


def rows() -> Iterator[Row]:
    counts = counts_of("status.sh", BUILD / "tests/programs/hoards", BUILD / "bench/churn")
    for title, work, small, large, limit in [
        ("`status` beside no MRs, and beside 10,000", "status", "0", "10000", None),
        ("The same beside 10,000, and beside 100,000", "status", "10000", "100000", 10),
        ("Ten short programs under `run` beside no MRs, and beside 10,000", "children", "0", "10000", 1.1),
        ("The same beside 100,000", "children", "0", "100000", 1.1),
    ]:
        first, second = counts[work, small]
        yield compared(title, [first], [second], counts[work, large], limit)
