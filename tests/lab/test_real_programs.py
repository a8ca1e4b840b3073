"""Debian's own RDMA programs work under `run`, and its only findings are the bugs that docs/programs.md lists."""

import gzip
import re
import shutil
from pathlib import Path

import pytest
from guest import Cases

PROGRAMS = [
    "rping", "ucmatose", "rdma_server", "rstream", "ibv_rc_pingpong", "ibv_ud_pingpong", "ibv_srq_pingpong",
    "ib_write_bw", "ib_write_bw-wr", "ib_send_bw", "fi_pingpong", "ucx_perftest",
]
TRUE_BUGS = {
    "ib_send_bw-client": [("leak", "cq", "ib_send_bw", 1)],
    "rstream-server": [("leak", "cm_id", "rstream", 1)],
}
ENDS = [f"{name}-{end}" for name in PROGRAMS for end in ("client", "server")]
ENDS.remove("ucx_perftest-server")  # it runs as a loopback


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return Cases(tmp_path_factory.mktemp("real"), "real_programs.sh", arguments=PROGRAMS)


@pytest.mark.parametrize("name", ENDS)
def test_program_works_and_only_true_bugs_are_found(real, name):
    result = real[name]
    assert result.report["command"]["exit_code"] == 0 and result.report["complete"], result.text
    assert result.report["observed"]["created"] > 0
    assert result.summary == TRUE_BUGS.get(name, []), result.text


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
