"""Each bug that the lab can put back gets the diagnosis that docs/kernel-bugs.md gives, and no control gets any."""

import os

import pytest
from guest import functions, rdmasan

full = pytest.mark.full
# Hangs are called sooner than by default, and the guest is not left to wait them out.
HASTE = ["--hang-after", "8", "--settle", "10"]


def run_bug(name, *arguments, **options):
    return rdmasan("lab", "--bug", name, *HASTE, *arguments, **options)


def kinds(result):
    return sorted({entry[:3] for entry in result.summary})


@full
def test_second_init_on_the_queue_full_retry():
    result = run_bug("isert-reinit")
    assert (result.status, kinds(result)) == (23, [("double-init", "rw_ctx", "ib_isert")]), result.text
    finding = result.findings[0]
    retry = functions(finding, "detected")
    assert retry.index("isert_put_datain") < retry.index("target_qf_do_work")
    assert "target_qf_do_work" not in functions(finding, "first_init") and finding["bytes"] > 0


@full
def test_rdmavt_loses_each_cqs_buffer():
    result = run_bug("rdmavt-cq")
    assert (result.status, result.summary) == (23, [("driver-memory-leak", "cq", "rdmavt", 10)]), result.text
    assert result.findings[0]["bytes"] == 10 * 12288 and "rvt_create_cq" in functions(result.findings[0], "allocated")


@full
def test_slow_release_is_a_backlog_and_no_leak():
    result = run_bug("nvmet-slow-release")
    assert (result.status, kinds(result)) == (0, [("release-backlog", "cm_id", "nvmet_rdma")]), result.text
    details = result.findings[0]["details"]
    assert details["work_function"] == "nvmet_rdma_release_queue_work" and details["still_waiting"] == 0
    assert details["create_rate"] > details["release_rate"] and details["max_latency_seconds"] > 2


def test_hung_unload_still_gives_its_report():
    result = run_bug("rds-undrained")
    expected = [("stuck-teardown", "qp", "rds_rdma"), ("undrained-qp", "qp", "rds_rdma")]
    assert (result.status, kinds(result)) == (23, expected), result.text
    details = result.only(rule="undrained-qp")["details"]
    assert details["outstanding_receives"] > 900 and details["flushed"] == 0


@full
def test_storm_with_a_true_leak_says_leak():
    result = run_bug("nvmet-qp-leak")
    assert result.status == 23 and result.summary.count(("leak", "qp", "nvmet_rdma", 78)) == 1, result.text
    assert [f["resource"] for f in result.findings if f["caused_by"] is None] == ["qp"]


@full
@pytest.mark.parametrize(
    "name, expected",
    [
        ("isert-release", ("stuck-teardown", "cm_id", "ib_isert")),
        ("rpcrdma-reject", ("stuck-teardown", "cm_id", "rpcrdma")),
        ("srp-drain", ("undrained-qp", "qp", "ib_srp")),
        ("rxe-invalidate", ("stuck-teardown", "mr", "nvme_rdma")),
        ("rxe-no-completion", ("stuck-teardown", "qp", "nvme_rdma")),
    ],
)
def test_further_bug_is_diagnosed(name, expected):
    result = run_bug(name)
    assert expected in kinds(result), result.text


@full
@pytest.mark.parametrize("name", ["isert-reinit", "rdmavt-cq", "nvmet-slow-release", "rds-undrained", "rpcrdma-pd"])
def test_control_is_clean(name):
    rdmasan("lab", "--bug", name, "--control", env={**os.environ, "RDMASAN_RESETS": "8"}).assert_clean()
