"""Debian's own RDMA programs work under `run`, and its only findings are the bugs that docs/programs.md lists."""

import gzip
import re
import shutil
from pathlib import Path

import pytest
from guest import Cases, installed_version, shared_fixture

PROGRAMS = [
    "rping", "ucmatose", "rdma_server", "rstream", "ibv_rc_pingpong", "ibv_ud_pingpong", "ibv_srq_pingpong",
    "ib_write_bw", "ib_send_bw", "fi_pingpong", "ucx_perftest", "fio",
    "builders",  # ibv_rc_pingpong, posting through ibv_wr_*
]
TRUE_BUGS = {
    # Debian 12's perftest has this leak, and Debian 13's has fixed it.
    "ib_send_bw-client": [("leak", "cq", "ib_send_bw", 1)] if installed_version("perftest").startswith("4.5") else [],
    "rstream-server": [("leak", "cm_id", "rstream", 1)],
    "fio-client": [("destroy-busy", kind, "fio", 1) for kind in ["comp_channel", "cq", "pd"]] + [
        ("leak", kind, "fio", 1) for kind in ["event_channel", "mr", "mr", "mr"]],
    "fio-server": [("leak", kind, "fio", 1)
                   for kind in ["cm_id", "cm_id", "comp_channel", "cq", "event_channel", "mr", "mr", "mr", "qp"]],
}
ENDS = [f"{name}-{end}" for name in PROGRAMS for end in ("client", "server")]
ENDS.remove("ucx_perftest-server")  # it runs as a loopback


@shared_fixture
def real(tmp_path_factory):
    return Cases(tmp_path_factory.mktemp("real"), "real_programs.sh", arguments=[*PROGRAMS, "qperf"])


@pytest.mark.parametrize("name", ENDS)
def test_program_works_and_only_true_bugs_are_found(real, name):
    result = real[name]
    assert result.report["command"]["exit_code"] == 0 and result.report["complete"], result.text
    assert result.report["observed"]["created"] > 0
    assert result.summary == TRUE_BUGS.get(name, []), result.text


def test_each_of_qperfs_bugs_is_found_once_whichever_test_runs_into_it(real):
    client, server = real["qperf-client"], real["qperf-server"]
    assert client.summary == [
        ("destroy-busy", "pd", "qperf", 5), ("leak", "cm_id", "qperf", 5), ("leak", "event_channel", "qperf", 5)]
    assert server.summary == [("use-after-destroy", "qp", "qperf", 5)], server.text
    assert server.only(rule="crash")["caused_by"] == server.findings[0]["id"]
    assert len(client.report["findings"] + server.report["findings"]) <= 6, client.text + server.text


@pytest.mark.full
def test_rdma_cores_own_tests_have_the_same_results(tmp_path):
    shutil.copytree("/usr/share/doc/rdma-core/tests", tmp_path / "tests")
    for packed in Path("tests").glob("*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    cases = Cases(tmp_path, "pyverbs.sh")
    outcomes = re.compile(r"^(test_\w+ \(.*?\)).*?\.\.\. (\w+)", re.M | re.S)
    plain, watched = (outcomes.findall(Path(f"{name}.results").read_text()) for name in ("plain", "watched"))
    assert plain == watched and [outcome for _, outcome in plain].count("ok") > 40
    assert cases["watched"].report["command"]["exit_code"] == cases["plain"].status
    assert [entry[:2] for entry in cases["watched"].summary] == [("bad-sge", "qp"), ("released-in-flight", "ah")]
    assert cases["watched"].only(rule="bad-sge")["owner"] == "utils.py"
    for rule, test in [("bad-sge", "test_atomic.py::test_atomic_invalid_lkey"),
                       ("released-in-flight", "test_cq.py::test_resize_cq")]:
        assert cases["watched"].only(rule=rule)["tests"] == [test] and f"(in {test})" in cases["watched"].text

    cases["tidy"].assert_clean()
    assert cases["leaks"].summary == [("leak", "mr", "pyverbs_leaks.py", 1)] * 2
    places = {next((f["function"], f["line"]) for f in leak["stacks"]["created"] if f["module"] == leak["owner"])
              for leak in cases["leaks"].findings}
    assert places == {("load_weights", 15), ("load_cache", 19)}
