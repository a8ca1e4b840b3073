"""rdmasan works in a real Open MPI job, and with a real Prometheus server."""

from pathlib import Path

import pytest
from guest import PROGRAMS, PROMETHEUS, SOURCE, Cases, assert_marked_lines, rdmasan, read_report


def test_four_ranks_merge_into_one_report(tmp_path):
    job = Cases(tmp_path, "cluster.sh", arguments=[PROGRAMS / "job_rank"])["job"]
    result = rdmasan("report", "traces")
    assert (result.status, result.summary) == (23, [("leak", "pd", "job_rank", 2)]), job.text + result.text
    assert result.findings[0]["ranks"] == [0, 2]
    assert_marked_lines(result.findings[0], SOURCE / "tests/programs/special/job_rank.c")
    assert result.report["job"] == {"ranks": 4, "missing_ranks": [], "killed_ranks": [3]}
    assert "rank 3: job_rank was killed by signal 9" in result.text

    only_the_clean_one = rdmasan("report", *Path("traces").glob("*-1.trace"))
    assert (only_the_clean_one.status, only_the_clean_one.report["job"]["missing_ranks"]) == (24, [0, 2, 3])


@pytest.mark.full
def test_prometheus_counts_the_kernels_qps(tmp_path):
    Cases(tmp_path, "fleet.sh", arguments=[PROMETHEUS])
    assert int(Path("prometheus.count").read_text()) == int(Path("kernel.count").read_text()) >= 5
    assert int(Path("releases.count").read_text()) >= 20
    assert read_report(Path("watch.json"))["verdict"] == "clean"
