"""`run` with many objects, threads and processes, and in long sessions. The programs use the fake verbs library."""

import os
import re
import resource
import signal
import socket
import struct
import subprocess
import urllib.request
from pathlib import Path

import pytest
from guest import (FIXTURES, PROGRAMS, PROMETHEUS, RDMASAN, SOURCE, VERBS_LOAD, functions, rdmasan, read_report,
                   started, wait_for)

RING_OVERFLOW = "300000"  # this many creates and destroys overflow the shim's ring


def paused(*options, count=RING_OVERFLOW, before=()):
    """Starts a run whose program registers 1,000 MRs, and then waits until its stdin is closed."""
    return started(RDMASAN, "run", "--report=live.json", "--trace=live.trace", *options, "--", *before, VERBS_LOAD,
                   "pause", count, first_line="ready")


def finish_program(process):
    process.stdin.close()
    assert process.stdout.readline().startswith("took")


def test_a_million_live_objects():
    result = rdmasan("run", "--", VERBS_LOAD, "hold", "1000000")
    # On a slow machine the MRs pile up for long enough that it counts as growth.
    assert result.status == 0 and {finding["rule"] for finding in result.findings} <= {"growth"}, result.text
    assert result.report["complete"] and result.report["observed"]["destroyed"] == 1001002


def test_hot_stacks_that_differ_only_in_an_outer_line_stay_apart():
    result = rdmasan("run", "--", VERBS_LOAD, "callers", "5000")
    assert [f["count"] for f in result.findings if f["resource"] == "mr"] == [1, 2]


@pytest.mark.parametrize("work, kind", [("post", "sends"), ("share", "sends"), ("build", "sends"),
                                        ("extended", "sends"), ("receive", "receives")])
def test_threads_lose_nothing(work, kind):
    result = rdmasan("run", "--", VERBS_LOAD, work, "100000", "4")
    result.assert_clean()
    assert sum(queue[kind]["completed"] for queue in result.report["queues"]) == 400000


def test_fast_paths_still_check_each_sge():
    result = rdmasan("run", "--", VERBS_LOAD, "late", "1000")
    calls = [functions(finding, "detected")[0] for finding in result.findings if finding["rule"] == "bad-sge"]
    assert sorted(calls) == ["ibv_post_recv", "ibv_post_send", "ibv_wr_set_sge"], result.text
    rdmasan("run", "--", VERBS_LOAD, "late", "999").assert_clean()


@pytest.mark.parametrize("sanitizer", ["thread", "address"])
def test_threads_of_a_sanitized_program_end_well(sanitizer):
    fake = VERBS_LOAD.parent
    subprocess.run(["gcc", f"-fsanitize={sanitizer}", SOURCE / "bench/verbs_load.c", f"-L{fake}", f"-Wl,-rpath,{fake}",
                    "-libverbs"], check=True)
    rdmasan("run", "--timeout=120", "--", "./a.out", "share", "5000", "3").assert_clean()
    leaks = rdmasan("run", "--timeout=120", "--", "./a.out", "callers", "500")
    assert "leak_from_two_callers" in functions(leaks.findings[0])


def test_forks_dlopens_and_reconnects_leave_no_memory_behind():
    bench = VERBS_LOAD.parent
    result = rdmasan("run", "--", "env", f"LD_LIBRARY_PATH={bench}", bench / "churn", "all", "2500",
                     bench / "libconnection.so")
    result.assert_clean()
    assert result.report["observed"]["created"] == 2500 * 3 * 5
    # The program has filled its quarantine by the second reading. rdmasan's longest list fills later, so
    # scripts/bench measures that process.
    program = [int(size) for size in re.findall(r"^(\d+) \d+$", result.text, re.M)]
    assert len(program) == 5 and program[-1] - program[1] < 200, program


def test_a_split_trace_gives_the_same_report_and_each_piece_can_be_read():
    Path("pieces").mkdir()
    live = rdmasan("run", "--trace=pieces/run.trace", "--trace-size=16K", "--", VERBS_LOAD, "callers", "100000")
    pieces = list(Path("pieces").iterdir())
    assert live.status == 23 and len(pieces) > 2 and Path("pieces/run.trace.1") in pieces
    assert rdmasan("report", "pieces").report == live.report
    for piece in pieces:
        alone = rdmasan("report", piece)
        assert not alone.report["complete"], alone.text
        # The newest piece may begin after the program's last creation.
        assert alone.report["observed"]["created"] > 0 or piece.name == "run.trace", alone.text


def cut_inside_a_block(data):
    return data[:-200]


def cut_before_the_last_block(data):
    last = end = 16  # the size of the file's header
    while end < len(data):
        last, end = end, end + 8 + int.from_bytes(data[end:end + 4], "little")
    return data[:last]


def cut_with_no_gap_in_time(data):
    """The last whole block still ends at the time at which the next piece opens."""
    return data + data[16:40]


@pytest.mark.parametrize("cut", [cut_inside_a_block, cut_before_the_last_block, cut_with_no_gap_in_time])
@pytest.mark.parametrize("name", ["run.trace.1", "run.trace.2"])
def test_a_piece_that_is_cut_short_is_named_and_spoils_the_verdict(name, cut):
    Path("pieces").mkdir()
    rdmasan("run", "--trace=pieces/run.trace", "--trace-size=16K", "--", VERBS_LOAD, "create", "100000").assert_clean()
    rdmasan("report", "pieces").assert_clean()
    piece = Path("pieces", name)
    piece.write_bytes(cut(piece.read_bytes()))
    result = rdmasan("report", "pieces")
    assert not result.report["complete"] and f"{piece} is cut short" in result.text, result.text


@pytest.mark.parametrize("options, words", [
    (["--trace-size=1M"], "requires --trace"),
    (["--trace=t", "--trace-keep=2"], "requires --trace-size"),
    (["--trace=t", "--trace-size=10"], "not in range"),
    (["--trace=/dev/null", "--trace-size=1M"], "not an ordinary file"),
])
def test_a_trace_that_cannot_be_split_is_refused(options, words):
    result = rdmasan("run", *options, "--", "touch", "ran")
    assert result.status == 2 and words in result.text and not Path("ran").exists(), result.text


def test_full_ring_drops_counts_and_lets_the_program_finish():
    with paused() as process:
        process.send_signal(signal.SIGSTOP)
        finish_program(process)
        process.send_signal(signal.SIGCONT)
        assert process.wait() == 24
    report = read_report(Path("live.json"))
    assert report["verdict"] == "incomplete" and report["observed"]["lost_events"] > 0


def test_one_processes_leak_outlasts_anothers_lost_events():
    """The leak and the loss both happen while rdmasan is stopped, so only the shim knows whose events were lost."""
    script = 'echo ready; read -r _; "$0" leak; echo | "$@" | tail -n 1'
    with paused(before=["sh", "-c", script, PROGRAMS / "endings"]) as process:
        process.send_signal(signal.SIGSTOP)
        finish_program(process)
        process.send_signal(signal.SIGCONT)
        assert process.wait() == 23
    report = read_report(Path("live.json"))
    assert [(f["rule"], f["owner"]) for f in report["findings"]] == [("leak", "endings")]
    assert not report["complete"] and report["observed"]["lost_events"] > 0


@pytest.mark.parametrize("hard_limit", [4096, 128])
def test_more_workers_than_descriptors(hard_limit):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, hard_limit))

    with started(RDMASAN, "run", "--report=live.json", "--", PROGRAMS / "piles", "workers", first_line="ready",
                 preexec_fn=limit) as process:
        process.send_signal(signal.SIGTERM)
        wait_for(lambda: read_report(Path("live.json"))["observed"]["created"] == 900)
        assert process.wait() == 23
    assert [(f["resource"], f["count"]) for f in read_report(Path("live.json"))["findings"]] == [("mr", 300)]


def test_killed_rdmasan_leaves_the_program_alone_and_no_clean_trace():
    with paused() as process:
        process.kill()
        process.wait()
        finish_program(process)
    assert rdmasan("report", "live.trace").report["verdict"] == "incomplete"


def test_growing_trace_can_be_judged_and_is_not_overwritten():
    with paused(count="1") as process:
        wait_for(lambda: rdmasan("report", "live.trace").report["observed"]["created"] == 1002)
        result = rdmasan("report", "--since", "0", ".")
        assert (result.status, result.only(rule="gained", resource="mr")["count"]) == (24, 1000)
        assert "put %r or %p" in rdmasan("run", "--trace=live.trace", "--", "true").text
        finish_program(process)
        assert process.wait() == 0
    rdmasan("report", "live.trace").assert_clean()


def test_metrics_are_served_on_loopback():
    with paused("--metrics=0", count="1") as process:
        url = re.search(r"http://127\.0\.0\.1:\d+/metrics", process.stderr.readline())[0]
        fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        wait_for(lambda: b'live_objects{device="fake0",kind="mr",owner="verbs_load"} 1000\n' in fetch(url).read())
        idle = [socket.create_connection(("127.0.0.1", int(re.search(r":(\d+)/", url)[1]))) for _ in range(20)]
        page = fetch(url, timeout=20).read()
        for connection in idle:
            connection.close()
        finish_program(process)
    assert b'rdmasan_pinned_bytes{device="fake0",owner="verbs_load"} 4096000\n' in page
    # The server's library adds metrics of its own, whose style is not ours to mend.
    ours = b"".join(line for line in page.splitlines(keepends=True) if b"exposer_" not in line)
    subprocess.run([PROMETHEUS / "promtool", "check", "metrics"], input=ours, check=True)


def test_the_metrics_server_leaves_no_mark_on_the_program():
    def inherited(*options):
        command = ["sh", "-c", "grep -E '^Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd"]
        return subprocess.run([RDMASAN, "run", *options, "--", *command], capture_output=True).stdout

    assert inherited("--metrics=0") == inherited() != b""


def test_alert_rules():
    subprocess.run([PROMETHEUS / "promtool", "test", "rules", FIXTURES / "alerts_test.yml"], check=True)


def test_traces_and_shared_memory_are_private_and_reports_follow_the_umask():
    as_sudo = {"SUDO_UID": "1234", "SUDO_GID": "1234"}
    result = rdmasan("run", "--trace=saved", "--", "sh", "-c", 'stat -Lc mode=%a "$RDMASAN_SESSION"',
                     umask=0o002, env=os.environ | as_sudo)
    assert "mode=600" in result.text
    assert [Path(name).stat().st_mode & 0o777 for name in ("saved", "report.json")] == [0o600, 0o664]
    assert Path("saved").stat().st_uid == (os.geteuid() or 1234)


def unpacked(trace):
    rest, frames = trace.read_bytes()[16:], b""
    while rest:
        size = 8 + struct.unpack_from("<I", rest)[0]
        frames, rest = frames + rest[8:size], rest[size:]
    return subprocess.run(["zstd", "-d"], input=frames, capture_output=True, check=True).stdout


def test_no_key_and_no_payload_is_kept():
    result = rdmasan("run", "--trace=saved", "--report=page.html", "--", VERBS_LOAD, "overrun", "1")
    assert result.summary == [("bad-sge", "mr", "verbs_load", 1)]
    key = 0x5EC00002  # the key of the fake library's first MR
    as_number_in_trace = bytes(key >> shift & 0x7F | 0x80 for shift in (0, 7, 14, 21))
    kept = b"".join([unpacked(Path("saved")), result.text.encode(), Path("page.html").read_bytes()])
    assert b"verbs_load.c" in unpacked(Path("saved"))
    for secret in [b"secret payload", as_number_in_trace, struct.pack("<I", key), b"%d" % key, b"%x" % key]:
        assert secret not in kept
