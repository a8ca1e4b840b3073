"""The lab itself, through the command line. A boot takes seconds, so one test often checks many things."""

import contextlib
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from guest import RDMASAN, SOURCE

TIMEOUT = 600  # in seconds; the first boot downloads a kernel


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Keeps console logs out of /tmp, and puts a space and a comma in the paths that QEMU gets."""
    folder = tmp_path / "a b,c"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TMPDIR", str(folder))


def lab(*arguments, input=b"", **options):
    return subprocess.run(
        [RDMASAN, "lab", *arguments], input=input, capture_output=True, timeout=TIMEOUT, **options
    )


@contextlib.contextmanager
def started_lab(script, *arguments):
    """Yields the lab's process and the pid of its QEMU, once the script has printed its first line."""
    with subprocess.Popen(
        [RDMASAN, "lab", "--no-rxe", *arguments, "--", "bash", "-c", script],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
    ) as process:
        try:
            assert process.stdout.readline(), process.stderr.read()
            yield process, int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        finally:
            process.kill()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def kept_console(stderr):
    return Path(re.search(r"the console log is in (.*)", stderr.decode())[1]).read_text()


def test_streams_arguments_and_status_pass_through():
    arguments = [b"", b"a b", b"'\"$(x)\\", b"line\nbreak", b"\xff\xfe", b"--timeout", b"x" * 100_000]
    data = os.urandom(1 << 20)
    script = r'printf "%s\0" "$@" "$AWKWARD" >&2; echo "<2>noise" >/dev/kmsg; sleep 999 & cat; exit 42'
    result = lab(
        "--console-log", "console", "--", "bash", "-c", script, "bash", *arguments,
        input=data, env={**os.environ, "AWKWARD": "a=b\nc"},
    )
    assert result.returncode == 42
    assert result.stdout == data
    assert result.stderr.endswith(b"\0".join([*arguments, b"a=b\nc", b""]))
    assert b"noise" not in result.stderr
    assert "noise" in Path("console").read_text()


@pytest.mark.parametrize("kernel", ["debian-6.1", pytest.param("debian-6.12", marks=pytest.mark.full)])
def test_guest_has_rdma_and_our_files_and_survives_to_a_panic(kernel, tmp_path):
    (tmp_path / "outside").write_text("host\n")
    script = """
        set -e
        uname -r; nproc; command -v rdmasan; rdma link; ls /dev/infiniband
        cat ../outside; echo guest >../outside
        exec 3>still-open; echo written >&3
        sleep 1
        echo c >/proc/sysrq-trigger
    """
    result = lab("--kernel", kernel, "--cpus", "1", "--memory", "700M", "--", "bash", "-c", script)
    assert result.returncode == 23, result.stderr
    release, cpus, program, link, *rest = result.stdout.decode().splitlines()
    assert release.startswith(kernel.removeprefix("debian-") + ".")
    assert (cpus, program) == ("1", str(RDMASAN))
    assert "rxe0/1 state ACTIVE" in link
    assert rest == ["rdma_cm", "uverbs0", "host"]
    assert (tmp_path / "outside").read_text() == "host\n"
    assert Path("still-open").read_text() == "written\n"
    assert b"kernel crashed" in result.stderr
    assert "Kernel panic" in kept_console(result.stderr)


@pytest.mark.full
def test_timeout_warns_the_command_and_does_not_wait_for_it():
    script = "trap 'echo warned >term' TERM; echo up; while :; do sleep 1; done"
    with started_lab(script, "--timeout", "3") as (process, qemu):
        _, stderr = process.communicate(timeout=60)
    assert process.returncode == 124
    assert b"timed out after 3 s" in stderr
    assert Path("term").read_text() == "warned\n"
    assert not is_running(qemu)


@pytest.mark.full
def test_ctrl_c_lets_the_commands_children_finish():
    script = "(trap 'sleep 1; echo finished; exit' TERM; echo up; while :; do sleep 1; done) & wait"
    with started_lab(script) as (process, qemu):
        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate(timeout=60)
    assert process.returncode == 130
    assert stdout == b"finished\n"
    assert b"interrupted" in stderr
    assert "rdmasan lab: init" in kept_console(stderr)
    assert not is_running(qemu)


@pytest.mark.full
def test_qemu_dies_with_a_killed_lab():
    with started_lab("echo up; sleep 999") as (_, qemu):
        assert is_running(qemu)
    deadline = time.monotonic() + 10
    while is_running(qemu):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.full
def test_a_silent_guest_is_hung():
    with started_lab("echo up; sleep 999") as (process, qemu):
        os.kill(qemu, signal.SIGSTOP)
        _, stderr = process.communicate(timeout=120)
    assert process.returncode == 124
    assert b"the guest hung" in stderr
    assert not is_running(qemu)


@pytest.mark.full
def test_a_closed_stdout_breaks_the_commands_pipe():
    with started_lab("exec yes") as (process, _):
        process.stdout.close()
        assert process.wait(timeout=60) == 128 + signal.SIGPIPE


@pytest.mark.full
def test_a_stalled_reader_does_not_delay_the_timeout():
    with started_lab("exec yes", "--timeout", "3") as (process, _):
        assert process.wait(timeout=60) == 124


@pytest.mark.full
@pytest.mark.parametrize("command, code", [("no-such-program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run(command, code):
    result = lab("--no-rxe", "--", command)
    assert result.returncode == code
    assert f"cannot run {command}".encode() in result.stderr


@pytest.mark.full
def test_shell_on_a_terminal_has_job_control():
    ours, theirs = pty.openpty()
    environment = {**os.environ, "SHELL": "/bin/sh", "PS1": "prompt> "}

    def expect(text):
        seen = b""
        while text not in seen:
            assert select.select([ours], [], [], TIMEOUT)[0], seen
            seen += os.read(ours, 4096)

    with subprocess.Popen(
        [RDMASAN, "lab", "--no-rxe"], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    ) as process:
        os.close(theirs)
        try:
            expect(b"prompt> ")
            os.write(ours, b"sh -c 'echo $((6 * 7)); exec sleep 999'\n")
            expect(b"42")
            os.write(ours, b"\x03")
            expect(b"prompt> ")
            os.write(ours, b"exit $?\n")
            assert process.wait(timeout=60) == 128 + signal.SIGINT
        finally:
            process.kill()
            os.close(ours)


@pytest.mark.full
def test_a_rebuilt_module_takes_the_stock_ones_place():
    script = 'modprobe rpcrdma && cat /sys/module/rpcrdma/taint && cp "$(modinfo -n rpcrdma)" .'
    result = lab("--bug", "rpcrdma-pd", "--control", "--", "bash", "-c", script)
    assert (result.returncode, result.stdout) == (0, b"OE\n"), result.stderr
    assert b".debug_info" in Path("rpcrdma.ko").read_bytes()

    result = lab("--kernel", "debian-6.12", "--module", "rpcrdma.ko", "--", "true")
    assert result.returncode == 2
    assert b"vermagic" in result.stderr


@pytest.mark.full
def test_a_stale_edit_fails_loudly():
    description = Path(shutil.copytree(SOURCE / "share/lab/bugs/rpcrdma-pd", "stale")) / "bug.txt"
    description.write_text(description.read_text().replace("rpcrdma_ep_destroy", "renamed_since"))
    result = lab("--bug", "./stale")
    assert result.returncode == 125
    assert b"no longer applies" in result.stderr


def test_without_qemu_the_remedy_is_given():
    result = lab("--", "true", env={**os.environ, "PATH": os.getcwd()})
    assert result.returncode == 125
    assert b"apt-get install qemu-system-x86" in result.stderr


def test_a_tree_gets_a_list_of_the_options_that_it_lacks():
    for name in [".config", "arch/x86/boot/bzImage", "include/config/kernel.release"]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("CONFIG_9P_FS=m\n")
    result = lab("--kernel", ".", "--", "true")
    assert result.returncode == 125
    for option in [b"CONFIG_OVERLAY_FS", b"CONFIG_RDMA_RXE", b"CONFIG_DEBUG_INFO_BTF"]:
        assert option in result.stderr
    assert b"CONFIG_9P_FS" not in result.stderr


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--kernel ubuntu -- true", "no kernel `ubuntu`"),
        ("--kernel . -- true", "not a built x86 kernel tree"),
        ("--scenario nmve", "no scenario `nmve`"),
        ("--bug nothing", "no bug `nothing`"),
        ("--kernel /etc/passwd -- true", "not a bootable kernel image"),
        ("--kernel-modules . -- true", "goes with a kernel image"),
        ("--package=--purge -- true", "not the name of a Debian package"),
        ("--disk big -- true", "big"),
        ("--scenario nvme -- true", "scenario"),
        ("--scenario nvme --no-rxe", "Soft-RoCE"),
        ("--control -- true", "--bug"),
        ("--module absent.ko -- true", "absent.ko"),
        ("--memory lots -- true", "lots"),
    ],
)
def test_bad_usage(arguments, message):
    result = lab(*arguments.split())
    assert result.returncode == 2
    assert message in result.stderr.decode()


def test_list_shows_every_scenario_and_bug():
    listed = re.findall(r"^  (\S+)", lab("--list").stdout.decode(), re.MULTILINE)
    files = [*(SOURCE / "share/lab/scenarios").iterdir(), *(SOURCE / "share/lab/bugs").iterdir()]
    assert sorted(listed) == sorted(file.stem for file in files)
