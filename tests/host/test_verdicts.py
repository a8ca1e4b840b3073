"""The verdict is `clean` only when rdmasan observed everything. The programs run on the fake verbs library."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from guest import FIXTURES, PROGRAMS, RDMASAN, SOURCE, rdmasan, read_report, shell, wait_for

ENDINGS = PROGRAMS / "endings"
LOGS = FIXTURES / "logs"


def assert_incomplete(result, words, status=24):
    assert (result.status, result.report["verdict"]) == (status, "incomplete"), result.text
    assert words in " ".join(result.report["incomplete_reasons"]), result.text


@pytest.mark.parametrize(
    "packer, words",
    [("xz | head -c 30", "cut short"), ("zstd | head -c 30", "cut short"), ("bzip2 | head -c 30", "cut short"),
     ("gzip | head -c 30", "cut short"), ("gzip | tail -c +9", "binary"), ("printf 'PK\\3\\4'", "unzip"),
     ("echo | zstd; cat", "damaged"), ("echo | gzip; cat", "damaged")],
)
def test_a_log_that_was_not_read_withholds_the_verdict(packer, words):
    shell(f'({packer}) <"$1" >packed', LOGS / "rpcrdma-pd.txt", check=True)
    assert_incomplete(rdmasan("explain", LOGS / "healthy.txt", "packed"), words)
    assert rdmasan("explain", "--allow-no-rdma", "packed").status == 24


@pytest.mark.parametrize(
    "packer",
    ["xz", "zstd", "bzip2", "iconv -t UTF-16", "iconv -t UTF-16BE", "iconv -t UTF-32LE | xz", "echo | xz; xz",
     "jq -Rc '{MESSAGE: explode, PRIORITY: \"4\"}'", "jq -R '{MESSAGE: .}'", "gzip | head -c -8"],
)
def test_a_packed_log_gives_the_same_findings(packer):
    shell(f'({packer}) <"$1" >packed', LOGS / "rpcrdma-pd.txt", check=True)
    result = rdmasan("explain", "packed")
    assert (result.status, result.summary) == (23, rdmasan("explain", LOGS / "rpcrdma-pd.txt").summary), result.text


def test_many_files_with_nothing_in_them_are_one_line():
    shell("touch empty{1..27}")
    result = rdmasan("explain", LOGS / "healthy.txt", *Path().glob("empty*"))
    assert result.status == 0 and len(result.report["observed"]["unchecked"]) == 1


def test_a_daemon_is_waited_for():
    result = rdmasan("run", "--settle=30", "--", ENDINGS, "daemon", "leak")
    assert (result.status, result.summary) == (23, [("leak", "mr", "endings", 1)]), result.text
    rdmasan("run", "--settle=30", "--", ENDINGS, "daemon").assert_clean()


def test_a_descendant_that_outlasts_the_wait_withholds_the_verdict():
    result = rdmasan("run", "--settle=0.2", "--", "sh", "-c", 'sleep 99 >&- 2>&- & echo $! >pid; "$0"', ENDINGS)
    os.kill(int(Path("pid").read_text()), 9)
    assert_incomplete(result, "whatever sleep (pid")


@pytest.mark.parametrize(
    "script, words",
    [('"$0"; env -i "$0" leak', "endings, which started without"),
     ('"$0"; LD_PRELOAD=libm.so.6 "$0" leak', "endings, which started without"),
     ('"$0"; unset RDMASAN_SESSION; PATH=${0%/*} endings leak', "endings, which started without"),
     ('"$0" execle', "endings, which started without"),
     ('"$0" posix_spawn', "endings, which started without"),
     ('"$0" elsewhere', "endings, which started without"),
     ('"$0" fexecve', "120, which started without"),
     ('"$0" system', "sh, which started without")],
)
def test_a_child_without_the_shim_withholds_the_verdict(script, words):
    assert_incomplete(rdmasan("run", "--", "sh", "-c", script, ENDINGS), words)


@pytest.mark.parametrize("command", [["./a.out"], ["sh", "-c", '"$0"; ./a.out', ENDINGS]])
def test_a_static_program_that_may_use_rdma_withholds_the_verdict(command):
    Path("static.c").write_text('#include <fcntl.h>\nint main(void) { open("/dev/infiniband/none", 0); }')
    subprocess.run(["gcc", "-static", "static.c"], check=True)
    assert_incomplete(rdmasan("run", "--allow-no-rdma", "--", *command), "a.out, which is linked statically")


def test_nothing_seen_is_not_blamed_on_tcp_when_the_shim_was_left_out():
    result = rdmasan("run", "--allow-no-rdma", "--", "env", "-i", ENDINGS, "leak")
    assert_incomplete(result, "LD_PRELOAD")
    assert "TCP" not in result.text


def test_children_that_keep_the_shim_or_cannot_use_rdma_leave_it_clean():
    script = """"$0"; env -i ./absent; LD_PRELOAD=$LD_PRELOAD:libm.so.6 "$0"; env -i /sbin/ldconfig -p >/dev/null
        ldd "$0"; sleep 99 & kill $!"""
    result = rdmasan("run", "--", "sh", "-c", script, ENDINGS)
    result.assert_clean()
    assert result.report["observed"]["unchecked"] == ["ldconfig, which is linked statically but has no RDMA code"]


def test_a_helper_may_be_allowed_to_start_unwatched():
    result = rdmasan("run", "--allow-unwatched=una*", "--", "sh", "-c", '"$0"; env -i uname', ENDINGS)
    result.assert_clean()
    assert result.report["observed"]["unchecked"] == ["uname (--allow-unwatched)"]
    assert rdmasan("run", "--allow-unwatched=una*", "--", "env", "-i", ENDINGS).report["verdict"] == "incomplete"


def test_a_bad_report_name_leaves_no_earlier_verdict_in_the_next(earlier_reports):
    assert subprocess.run([RDMASAN, "run", "--report=none/a.txt", *earlier_reports, "--", ENDINGS]).returncode == 125


@pytest.fixture
def earlier_reports():
    options = ["--report=old.json", "--report=old.xml"]
    assert subprocess.run([RDMASAN, "run", *options, "--", ENDINGS]).returncode == 0
    yield options
    assert read_report(Path("old.json"))["verdict"] == "incomplete" and "<error" in Path("old.xml").read_text()


@pytest.mark.parametrize("command", ["run", "sweep"])
def test_a_killed_run_leaves_no_earlier_verdict(earlier_reports, command):
    script = "touch started; while test -e started; do sleep 0.05; done"
    with subprocess.Popen([RDMASAN, command, *earlier_reports, "--", "sh", "-c", script]) as process:
        wait_for(Path("started").exists)
        process.kill()
    Path("started").unlink()


@pytest.mark.parametrize("words", ["run -- no-such-program", "run --suppressions=none -- true", "explain none",
                                   "report none", "lab --scenario=none"])
def test_a_run_that_cannot_start_leaves_no_earlier_verdict(earlier_reports, words):
    command, *rest = words.split()
    assert subprocess.run([RDMASAN, command, *earlier_reports, *rest]).returncode in (2, 125, 127)


def test_a_full_disk_leaves_no_earlier_verdict():
    script = """mount -t tmpfs -o size=16K none "$1" && cd "$1" && rdmasan run --report=r.json -- endings &&
        { cat /dev/zero >filler; rdmasan run --report=r.json -- endings; echo $? >&2; cat r.json; }"""
    if shell("unshare -rm true").returncode != 0:
        pytest.skip("this machine allows no mount namespace")
    with tempfile.TemporaryDirectory() as folder:
        result = shell('unshare -rm bash -c "$1" bash "$2"', script, folder)
    assert result.stderr.split()[-1] == "125" and '"verdict": "incomplete"' in result.stdout, result.stderr


def test_a_failed_program_is_not_called_clean():
    assert_incomplete(rdmasan("run", "--", ENDINGS, "fail"), "exited with 1, so what it held is not judged", status=1)
    tidy = rdmasan("run", "--", "sh", "-c", '"$0"; exit 3', ENDINGS)
    assert tidy.status == 3 and tidy.text.startswith("rdmasan: the command exited with 3, with no RDMA finding; ")
    assert_incomplete(rdmasan("run", "--", "sh", "-c", '"$0"; kill $$', ENDINGS), "signal 15", status=143)


@pytest.fixture
def with_asan():
    fake = RDMASAN.parent / "bench"
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-fsanitize=address", SOURCE / "tests/programs/fake/endings.c", f"-L{fake}",
                    f"-Wl,-rpath,{fake}", "-libverbs"], check=True)
    return "./a.out"


def test_what_asan_stops_is_not_clean_and_is_a_sweeps_crash(with_asan):
    assert_incomplete(rdmasan("run", "--", with_asan, "free-twice"), "not judged", status=1)
    swept = rdmasan("sweep", "--", with_asan, "on-failure", "free-twice")
    assert "AddressSanitizer" in crashes(swept)["ibv_reg_mr:1"]["explanation"][0]


def test_growth_stays_when_the_program_frees_all_at_exit():
    with subprocess.Popen([RDMASAN, "run", "--report=report.json", "--", PROGRAMS / "piles", "grow"],
                          stderr=subprocess.PIPE, text=True) as process:
        assert "so far: warning[growth]" in process.stderr.readline()
        Path("stop").touch()
        assert "warning[growth]: piles piled up" in process.stderr.read()
    (finding,) = read_report(Path("report.json"))["findings"]
    assert finding["count"] > 50 and finding["bytes"] == finding["count"] << 20


def crashes(result):
    return {f["details"]["fail"]: f for f in result.findings if f["rule"] == "crash"}


@pytest.mark.parametrize("wrapper", ['exec "$@"', '"$@" 2>/dev/null; true', '"$@" || exit 1'])
@pytest.mark.parametrize("step, is_crash", [("free-twice", True), ("segfault", True), ("abort", False),
                                            ("assert", False), ("complain fail", False)])
def test_sweep_judges_the_process_whose_call_failed(wrapper, step, is_crash):
    result = rdmasan("sweep", "--", "sh", "-c", wrapper, "sh", ENDINGS, "on-failure", *step.split())
    (ending,) = [f for f in result.report["findings"] if f["details"]["fail"] == "ibv_reg_mr:1"]
    assert (ending["rule"], ending["severity"]) == (("crash", "error") if is_crash else ("error-exit", "note"))


@pytest.mark.parametrize(
    "script, rule, verdict",
    [('"$0" on-failure fail || kill -SEGV $$', "crash", "findings"),
     ('"$0" on-failure fail || sleep 99', "hang", "findings"),
     ('"$0" on-failure kill; true', "error-exit", "incomplete")],
)
def test_sweep_also_minds_what_happens_around_that_process(script, rule, verdict):
    result = rdmasan("sweep", "--run-timeout=1", "--", "sh", "-c", script, ENDINGS)
    (ending,) = [f for f in result.report["findings"] if f["details"]["fail"] == "ibv_reg_mr:1"]
    assert ending["rule"] == rule
    assert result.report["complete"] == (verdict != "incomplete")


def test_one_damaged_trace_does_not_cost_the_others():
    for rank in range(3):
        variables = {"OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": "3"}
        rdmasan("run", "--trace=%r.trace", "--", ENDINGS, "leak", env=os.environ | variables)
    with open("1.trace", "r+b") as trace:
        trace.seek(40)
        trace.write(b"damage")
    result = rdmasan("report", ".")
    assert (result.status, result.findings[0]["ranks"], result.report["complete"]) == (23, [0, 2], False)
    assert "1.trace is damaged" in result.text
    assert rdmasan("report", "1.trace").status == 125
    shutil.copy("1.trace", "copy")
    assert rdmasan("report", "1.trace", "copy").status == 125


def test_a_sweep_that_is_under_way_is_not_clean():
    script = 'echo >>runs; test "$(wc -l <runs)" -lt 3 || { touch stuck; sleep 99; }; "$0"'
    with subprocess.Popen([RDMASAN, "sweep", "--report=r.json", "--", "sh", "-c", script, ENDINGS]) as process:
        wait_for(Path("stuck").exists)
        reasons = read_report(Path("r.json"))["incomplete_reasons"]
        process.terminate()
    assert reasons == ["the sweep has tried only 1 of 4 sites"]
