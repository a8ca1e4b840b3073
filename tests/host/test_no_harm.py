"""rdmasan changes nothing that its program can see, and overwrites nothing that is not its own."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from guest import FIXTURES, PROGRAMS, RDMASAN, rdmasan, read_report, shell, started, wait_for

ENDINGS = PROGRAMS / "endings"
LOG = FIXTURES / "logs/rpcrdma-pd.txt"


def as_rank(rank, job="1"):
    return os.environ | {"OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": "2", "PMIX_NAMESPACE": job}


@pytest.mark.parametrize("checks", ["all", "lifecycle"])
def test_patchers_find_libc_and_signals_and_limits_are_as_inherited(checks):
    start = 'ulimit -Sn 200; env --ignore-signal=CHLD --block-signal=USR2 "$@"'
    program = [PROGRAMS / "looks_around", PROGRAMS / "libpatcher.so"]
    plain = shell(start, *program)
    watched = shell(start, RDMASAN, "run", "--checks", checks, "--", *program)
    assert "patcher munmap: libc.so.6" in plain.stdout and "descriptors: 200" in plain.stdout
    assert (watched.returncode, watched.stdout) == (0, plain.stdout), watched.stderr


def test_rdmasan_gives_way_to_a_program_that_keeps_its_own_priority():
    with started(RDMASAN, "run", "--", "sh", "-c", "echo ready; read -r _; nice", first_line="ready") as process:
        ours = os.getpriority(os.PRIO_PROCESS, 0)
        wait_for(lambda: os.getpriority(os.PRIO_PROCESS, process.pid) == min(ours + 10, 19))
        assert process.communicate()[0] == f"{ours}\n"


def test_lifecycle_checks_export_nothing_about_memory():
    maps = rdmasan("run", "--checks=lifecycle", "--", "cat", "/proc/self/maps").text
    (shim,) = {line.split()[-1] for line in maps.splitlines() if "librdmasan" in line}
    exports = subprocess.check_output(["nm", "-D", "--defined-only", "--format=just-symbols", shim], text=True).split()
    assert "dlsym" in exports
    of_libc = [name for name in exports if not name.startswith(("ibv_", "mlx5dv_", "rdmasan_"))]
    assert not [name for name in of_libc if "alloc" in name or name.startswith(("free", "m"))]


@pytest.mark.parametrize("steps", ["segfault", "handler segfault", "abort", "free-twice"])
def test_a_crash_ends_the_program_as_it_would_have(steps):
    plain, watched = (shell(f"{start} endings {steps}; echo $?") for start in ("", "rdmasan run --"))
    assert watched.stdout == plain.stdout and int(plain.stdout.split()[-1]) > 128


def test_a_library_may_map_memory_in_its_fork_handlers():
    rdmasan("run", "--timeout=60", "--", PROGRAMS / "forks").assert_clean()


def test_an_exec_needs_little_stack():
    plain, watched = (shell(f"LD_BIND_NOW=1 {start} endings small-stack") for start in ("", "rdmasan run --"))
    assert (watched.returncode, watched.stdout) == (plain.returncode, plain.stdout)


@pytest.mark.parametrize(
    "line",
    ["explain mine --report text:mine", "explain --report text:mine <mine", "explain link --report text:./mine",
     "explain mine --gen-suppressions hard", "run --baseline mine --report json:mine -- true",
     "run --suppressions mine --gen-suppressions mine -- true", "run --trace mine -- true <mine",
     "run --report json:mine -- ./mine", "report mine --report text:mine", "run --report json:x --trace x -- true",
     "run --report x.json --report text:x.json -- true", "lab --console-log mine --module mine -- true",
     "watch --report json:x --trace ./x -- true", "sweep --report json:mine -- ./mine",
     "run --report json:old.trace -- true", "report . --report text:old.trace"],
)
def test_no_output_overwrites_an_input_or_a_trace(line):
    shutil.copy(LOG, "mine")
    shutil.copy(FIXTURES / "format-1.trace", "old.trace")
    Path("link").symlink_to("mine")
    Path("hard").hardlink_to("mine")
    result = shell("rdmasan " + line)
    assert result.returncode == 2 and "would overwrite" in result.stderr, result.stderr
    assert Path("mine").read_bytes() == LOG.read_bytes()
    assert Path("old.trace").read_bytes() == (FIXTURES / "format-1.trace").read_bytes()


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/3", "/proc/self/fd/1", "out"])
def test_report_to_our_own_descriptor_joins_what_is_there(name):
    shell(f"(echo a; rdmasan run --report text:{name} -- endings say; echo b) >out 3>&1")
    assert Path("out").read_text().splitlines() == [
        "a", "say", "rdmasan: clean; 3 objects created, 3 released, no events lost", "b"]


def test_closed_streams_do_not_become_the_trace():
    assert shell("rdmasan run --trace t -- endings leak <&- >&- 2>&-").returncode == 23
    replay = rdmasan("report", "t")
    assert (replay.summary, replay.report["complete"]) == ([("leak", "mr", "endings", 1)], True)
    assert shell("rdmasan run -- sh -c 'test -e /proc/self/fd/1; echo $? >seen' >&-").returncode == 24
    assert Path("seen").read_text() == "1\n"


def test_two_ranks_cannot_share_a_report():
    command = [RDMASAN, "run", "--report=report.json", "--", ENDINGS, "leak", "wait"]
    with started(*command, first_line="wait", env=as_rank(0)) as first:
        second = subprocess.run(command, env=as_rank(1), capture_output=True, text=True)
        assert second.returncode == 125 and "put %r or %p" in second.stderr
        first.stdin.close()
        assert first.wait() == 23
    assert read_report(Path("report.json"))["verdict"] == "findings"


@pytest.mark.parametrize("option", ["--report=json:shared", "--trace=shared"])
def test_nor_can_a_rank_that_starts_after_the_other_has_ended(option):
    try:
        os.setxattr(".", "user.trial", b"")
    except OSError:
        pytest.skip("this file system has no extended attributes")

    def status(environment):
        return subprocess.run([RDMASAN, "run", option, "--", ENDINGS], env=environment).returncode

    assert [status(as_rank(0)), status(as_rank(1)), status(as_rank(0)), status(as_rank(1, job="2"))] == [0, 125, 0, 0]


def test_older_children_are_neither_waited_for_nor_killed():
    shell("exec 2> >(cat >seen; touch done); exec rdmasan run --timeout 0.5 -- sleep 99")
    assert Path("done").exists() and "either hangs, or needs longer" in Path("seen").read_text()
    assert shell("exec 2> >(cat); exec rdmasan run -- endings").returncode == 0
