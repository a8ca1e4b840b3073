"""`run --fail` and `sweep` make calls fail on Soft-RoCE, and find the bugs in the error paths."""

import pytest
from guest import PROGRAMS, SOURCE, Cases, assert_marked_lines, rdmasan, shared_fixture


@shared_fixture
def own(tmp_path_factory):
    return Cases(tmp_path_factory.mktemp("own"), "sweeps.sh", arguments=[PROGRAMS, "own"])


def failed_calls(result, rule):
    details = [finding["details"] for finding in result.report["findings"] if finding["rule"] == rule]
    return [row["fail"] for first in details for row in [first, *first.get("also_failed", [])]]


def test_leak_on_the_third_step_is_found_apart_from_the_exits(own):
    result = own["planted"]
    assert (result.status, result.summary) == (23, [("leak", "mr", "retries_connect", 1)]), result.text
    leak = result.findings[0]
    assert leak["details"]["reproduce"].startswith("rdmasan run --fail ibv_create_qp:1 -- ")
    assert_marked_lines(leak, SOURCE / "tests/programs/special/retries_connect.c")
    assert failed_calls(result, "error-exit") == [
        "ibv_get_device_list:1", "ibv_open_device:1", "ibv_alloc_pd:1", "ibv_create_cq:1", "ibv_reg_mr:1",
    ]


def test_fixed_twin_passes(own):
    own["twin"].assert_clean()


def test_failed_post_finds_the_queue_full(own):
    assert own["full_queue"].status == 99 and "post_write" in own["full_queue"].text


def test_fault_that_never_happens_is_no_verdict(own):
    assert own["never_made"].status == 24 and "--fail" in own["never_made"].text


def test_lifecycle_checks_leave_posts_alone(own):
    own["lifecycle"].assert_clean()


@pytest.mark.parametrize("fault", ["ibv_poll", "ibv_reg_mr:0", "ibv_reg_mr:x", "ibv_dereg_mr"])
def test_bad_fault_is_bad_usage(fault):
    assert rdmasan("run", "--fail", fault, "--", "true").status == 2


def test_plain_run_must_work():
    assert rdmasan("sweep", "--", "true").status == 24
    assert rdmasan("sweep", "--", "no-such-program").status == 127


@pytest.mark.full
def test_debians_client_and_server_with_their_peers(tmp_path):
    real = Cases(tmp_path, "sweeps.sh", arguments=[PROGRAMS, "real"])
    # docs/programs.md says why these hang. Whether the peer's death does so depends on when it comes.
    hangs = failed_calls(real["rping"], "hang")
    assert [call for call in hangs if call != "peer_death:1"] == ["rdma_connect:1", "ibv_req_notify_cq:2"]
    # rping destroys its event channel without stopping the thread that reads it, and sometimes loses that race.
    races = failed_calls(real["rping"], "use-after-destroy")
    exits = [call for call in failed_calls(real["rping"], "error-exit") + races if call != "peer_death:1"]
    assert len(exits) == 19 and {"cm_rejected:1", "wc_error:1"} < set(exits), real["rping"].text
    assert real["rping"].status == (23 if races else 0)
    assert real["pingpong"].status == 0 and real["pingpong"].report["complete"], real["pingpong"].text
    assert len([call for call in failed_calls(real["pingpong"], "error-exit") if call.startswith("ibv_")]) == 12
    assert "wc_error:1" in failed_calls(real["pingpong"], "error-exit")


@pytest.mark.full
def test_debians_servers_that_never_exit(tmp_path):
    servers = Cases(tmp_path, "sweeps.sh", arguments=[PROGRAMS, "servers"])
    servers["qperf"].assert_clean()
    assert failed_calls(servers["qperf"], "error-exit") == ["ibv_alloc_pd:1", "rdma_accept:1", "wc_error:1"]
    # docs/programs.md describes this true bug.
    assert servers["rping"].summary == [("leak", "cm_id", "rping", 1)] * 2, servers["rping"].text
    assert failed_calls(servers["rping"], "leak") == ["ibv_reg_mr:2", "rdma_accept:1"]
    assert failed_calls(servers["rping"], "error-exit") == ["cm_rejected:1"]
