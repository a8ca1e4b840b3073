"""A finding names the right code, and is reported once. The programs run on the fake verbs library."""

import json
import os
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from guest import PROGRAMS, RDMASAN, SOURCE, assert_marked_lines, functions, rdmasan, shell, started

ENDINGS, PILES = PROGRAMS / "endings", PROGRAMS / "piles"
SOURCES = SOURCE / "tests/programs/fake"


def test_severity_and_siblings_follow_the_sites_own_history():
    result = rdmasan("run", "--", PILES, "some")
    leak = result.only(resource="mr")
    assert (result.status, leak["severity"], leak["count"]) == (23, "error", 103)
    assert_marked_lines(leak, SOURCES / "piles.c")
    assert "415 MRs from the same site" in result.text and "(103 MiB pinned)" in result.text
    assert result.only(resource="cq")["severity"] == "warning"


def test_a_bounded_cache_is_no_error():
    assert [(f["severity"], f["count"]) for f in rdmasan("run", "--", PILES, "cache").findings] == [("warning", 4)]


def test_a_baseline_from_before_the_sites_history_counted_still_matches():
    report = rdmasan("run", "--", PILES, "some").report
    for finding in report["findings"]:
        finding["severity"] = "warning"
    Path("new.json").write_text(json.dumps(report))
    for finding in report["findings"]:
        del finding["fingerprints"]
    Path("old.json").write_text(json.dumps(report))
    assert [rdmasan("run", f"--baseline={age}.json", "--", PILES, "some").status for age in ("old", "new")] == [0, 23]


def test_a_milder_leak_at_a_suppressed_site_is_still_reported():
    Path("known").write_text("leak:first_caller")
    result = rdmasan("run", "--suppressions=known", "--", "sh", "-c", '"$0" first; "$0" second-at-exit', PILES)
    assert "second_caller" in functions(result.only(severity="warning", suppressed=False))


def test_errors_come_last_on_the_terminal_and_first_in_a_file():
    def levels(text):
        return re.findall(r"^(error|warning)\[", text, re.M)

    result = rdmasan("run", "--report=out.txt", "--", PILES, "some")
    assert (levels(result.text), levels(Path("out.txt").read_text())) == (["warning", "error"], ["error", "warning"])


def test_paths_to_one_site_are_one_finding_and_each_must_be_known():
    assert rdmasan("run", "--", PILES, "first").status == 23
    shutil.move("report.json", "first.json")
    result = rdmasan("run", "--gen-suppressions=all.supp", "--", PILES, "both")
    assert [(f["count"], f["call_paths"], len(f["fingerprints"])) for f in result.findings] == [(2, 2, 2)]
    shutil.move("report.json", "both.json")
    Path("first.supp").write_text("leak:first_caller")
    Path("second.supp").write_text("leak:second_caller")

    for known in ["--baseline=first.json", "--suppressions=first.supp"]:
        result = rdmasan("run", known, "--", PILES, "both")
        assert result.status == 23 and "second_caller" in functions(result.findings[0])
    for known in [["--baseline=both.json"], ["--suppressions=all.supp"],
                  ["--baseline=first.json", "--suppressions=second.supp"]]:
        assert rdmasan("run", *known, "--", PILES, "both").status == 0


@pytest.mark.parametrize("replace", ["cp", "cp --remove-destination"])
@pytest.mark.parametrize("has_build_id", [True, False])
def test_a_program_that_is_replaced_keeps_its_own_lines(replace, has_build_id):
    for name, program in [("A", PILES), ("B", ENDINGS)]:
        shell('objcopy "$@"', *([] if has_build_id else ["-R", ".note.gnu.build-id"]), program, name, check=True)
    script = f"for _ in 1 2 3; do {replace} A p; ./p; {replace} B p; ./p leak; done"
    result = rdmasan("run", "--", "sh", "-c", script)
    assert result.summary == [("leak", "mr", "p", 3)], result.text
    assert_marked_lines(result.findings[0], SOURCES / "endings.c", "created")


def test_a_program_that_is_rebuilt_while_it_runs_keeps_its_lines():
    shutil.copy(ENDINGS, "p")
    with started(RDMASAN, "run", "--report=r.txt", "--", "./p", "wait", "overrun", first_line="wait") as process:
        shell('cp --remove-destination "$1" p', PILES, check=True)
        process.stdin.close()
        assert process.wait() == 23
    assert re.search(r"> post_past_the_end +p +\S*endings.c", Path("r.txt").read_text())


@pytest.mark.parametrize("wrapper", ['exec "$@"', '"$@"; exit 139'])
@pytest.mark.parametrize("steps", [["segfault"], ["handler", "segfault"]])
def test_a_crash_has_its_signal_and_its_own_stack(wrapper, steps):
    result = rdmasan("run", "--", "sh", "-c", wrapper, "sh", ENDINGS, *steps)
    assert (result.status, result.report["verdict"]) == (139, "incomplete")
    assert "was killed by signal 11 (SIGSEGV)" in result.text and "it crashed in" in result.text
    assert_marked_lines(result.only(rule="crash", owner="endings"), SOURCES / "endings.c", "crashed")


def test_a_signal_is_never_lost_in_a_race():
    for _ in range(60):
        assert "was killed by signal 9" in rdmasan("run", "--", ENDINGS, "kill").text


@pytest.mark.parametrize("wrapper", ['exec "$@"', '"$@"; true'])
def test_the_parent_of_a_daemon_was_not_killed(wrapper):
    result = rdmasan("run", "--", "sh", "-c", wrapper, "sh", ENDINGS, "detach")
    assert result.report["complete"] and "killed" not in result.text, result.text


@pytest.mark.parametrize("step, function", [("overrun", "post_past_the_end"), ("leak", "close_device")])
def test_abort_on_error_stops_in_the_call(step, function):
    result = rdmasan("run", "--abort-on-error", "--", ENDINGS, step, "say")
    assert (result.status, result.report["command"]["signal"]) == (23, 6) and "aborting thread" in result.text
    assert ("say\n" in result.text) == (step == "leak")
    gdb = ["gdb", "-batch", "-nx", "-ex", "set startup-with-shell off", "-ex", "run", "-ex", "bt", "--args"]
    assert re.search(f"SIGABRT.* {function} ", rdmasan("run", "--abort-on-error", "--", *gdb, ENDINGS, step).text, re.S)


def test_abort_on_error_spares_correct_code_and_known_findings():
    rdmasan("run", "--abort-on-error", "--", ENDINGS).assert_clean()
    Path("known").write_text("bad-sge:post_past_the_end")
    rdmasan("run", "--abort-on-error", "--suppressions=known", "--", ENDINGS, "overrun").assert_clean()


@pytest.fixture
def debuginfod(tmp_path):
    """Serves the symbols of ./stripped on loopback, and yields the environment variables that lead to them.

    The real debuginfod listens on every address, so a plain file server with the same paths stands in for it.
    """
    build_id = re.search(r"Build ID: (\w+)", shell('readelf --notes "$1"', PILES, check=True).stdout)[1]
    folder = tmp_path / "served/buildid" / build_id
    folder.mkdir(parents=True)
    shell('objcopy --only-keep-debug "$1" "$2" && strip -o stripped "$1"', PILES, folder / "debuginfo", check=True)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
               "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"), "no_proxy": "127.0.0.1"}
        server.shutdown()


def test_stripped_frames_come_from_debuginfod_or_the_report_says_how(debuginfod):
    bare = rdmasan("run", "--trace=saved", "--", "./stripped", "some", env=os.environ | {"DEBUGINFOD_URLS": ""})
    assert bare.text.count("no lines for stripped: ") == 1 and functions(bare.only(resource="mr"))[1] is None
    for arguments in [["run", "--", "./stripped", "some"], ["report", "saved"]]:
        named = rdmasan(*arguments, env=os.environ | debuginfod)
        assert_marked_lines(named.only(resource="mr"), SOURCES / "piles.c")
        assert "no lines" not in named.text
        assert named.only(resource="mr")["fingerprint"] == bare.only(resource="mr")["fingerprint"]

    shell('strip -o unknown "$1"', ENDINGS, check=True)
    unknown = rdmasan("run", "--", "./unknown", "leak", env=os.environ | debuginfod)
    assert unknown.status == 23 and "debuginfod has no symbols for unknown" in unknown.text


@pytest.mark.parametrize("command, columns", [("rules", 4), ("doctor", 3)])
def test_columns_do_not_run_together(command, columns):
    lines = subprocess.check_output([RDMASAN, command], text=True).splitlines()
    rows = [re.split(r"  +", line.strip()) for line in lines if command == "rules" or line.startswith(" ")]
    assert len(rows) > 5 and {len(row) for row in rows} == {columns}
