"""`run` follows programs into other namespaces, roots and users. The programs run on the fake verbs library."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from conda import conda_prefix
from guest import (PROGRAMS, RDMASAN, SOURCE, VERBS_LOAD, assert_marked_lines, functions, rdmasan, read_report, shell,
                   started)
from roots import CONTAINER, build_against, small_root

ENDINGS = PROGRAMS / "endings"
ENDINGS_SOURCE = SOURCE / "tests/programs/fake/endings.c"
FAKE_VERBS = RDMASAN.parent / "bench/libibverbs.so.1"
UNSHARE = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]

namespaces = pytest.mark.skipif(subprocess.run([*UNSHARE, "--net", "true"], capture_output=True).returncode != 0,
                                reason="this machine allows no namespaces")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")


@pytest.fixture
def public():
    """A folder that every user can read, and whose path is short enough for a socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def share(public):
    return public / "share"


@pytest.fixture
def root():
    """A root with no libunwind. Its /usr/bin/true is `endings`, so the host has another file at that path."""
    return small_root(Path("root"), {"/usr/bin/true": ENDINGS, "/bin/sh": "/bin/sh", "/bin/load": VERBS_LOAD})


def in_container(root, share, *command):
    return rdmasan("run", "--share", share, "--", "bash", CONTAINER, root, share, *command)


def assert_leak_with_line(result, owner="endings"):
    assert (result.status, result.summary) == (23, [("leak", "mr", owner, 1)]), result.text
    assert result.report["complete"], result.text
    assert_marked_lines(result.findings[0], ENDINGS_SOURCE, "created")


def assert_incomplete(result, words):
    assert (result.status, result.report["verdict"]) == (24, "incomplete"), result.text
    assert words in " ".join(result.report["incomplete_reasons"]), result.text


@pytest.mark.parametrize("name", ["preload", "lifecycle"])
def test_the_shim_needs_only_glibc_2_28_and_exports_no_unwinder(name):
    shim = RDMASAN.parent / f"lib/rdmasan/librdmasan-{name}.so"
    headers = subprocess.check_output(["objdump", "-p", shim], text=True)
    assert {library for library in re.findall(r"NEEDED +(\S+)", headers) if "ld-linux" not in library} == {"libc.so.6"}
    versions = re.findall(r"\bGLIBC_(\S+)", headers)
    assert versions and all(re.fullmatch(r"2\.\d+(\.\d+)?", v) and int(v.split(".")[1]) <= 28 for v in versions)
    symbols = subprocess.check_output(["nm", "-D", shim], text=True)
    assert not re.findall(r"\w*(?:_Unwind_|unw_|register_frame|__wrap_|_dl_find_object| _Z)\w*", symbols)


@pytest.mark.full
@pytest.mark.parametrize("checks", ["all", "lifecycle"])
def test_a_leak_is_named_under_glibc_2_28(checks):
    (sysroot,) = conda_prefix(["sysroot_linux-64=2.28"]).glob("*/sysroot")
    libraries = sysroot / "lib64"
    Path("include").mkdir()
    for headers in ("infiniband", "rdma"):
        Path("include", headers).symlink_to(f"/usr/include/{headers}")
    Path("bare.c").write_text("#include <gnu/libc-version.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
                              "void* dlopen(const char*, int) __attribute__((weak));\n"
                              "int main(void) { if (dlopen) dlopen(NULL, 1); puts(gnu_get_libc_version()); }")

    def build(*arguments):
        build_against(sysroot, ["lib64", "usr/lib64"], "-Iinclude", f"-Wl,--dynamic-linker={libraries}/ld-2.28.so",
                      f"-Wl,--disable-new-dtags,-rpath={libraries}:{Path.cwd()},-z,nodefaultlib", *arguments)

    build("bare.c", "-o", "bare")
    # Like the real libibverbs, this one loads libdl and libpthread.
    build("-shared", "-fPIC", SOURCE / "bench/fake_verbs.c", f"-Wl,--version-script={SOURCE}/bench/fake_verbs.map",
          "-Wl,--no-as-needed,-soname=libibverbs.so.1", "-ldl", "-lpthread", "-o", "libibverbs.so.1")
    build("-Dposix_spawn_file_actions_addchdir_np(...)=0", ENDINGS_SOURCE, "./libibverbs.so.1", "-o", "endings")

    def run(script):
        # Debian's libunwind, which needs a newer glibc, may be found and must be passed over.
        return rdmasan("run", "--checks", checks, "--", "sh", "-c", script)

    tidy = run("./bare && ./endings")
    tidy.assert_clean()
    assert tidy.text.startswith("2.28\n")
    assert_leak_with_line(run("./endings leak"))
    assert_marked_lines(run("./endings segfault").only(rule="crash"), ENDINGS_SOURCE, "crashed")


@namespaces
def test_a_pid_namespace_needs_no_option():
    assert_leak_with_line(rdmasan("run", "--", *UNSHARE, ENDINGS, "leak"))
    rdmasan("run", "--", *UNSHARE, ENDINGS).assert_clean()


@namespaces
def test_processes_with_one_pid_in_two_namespaces_are_told_apart():
    script = 'for _ in 1 2; do "$@" & done; wait'
    result = rdmasan("run", "--", "sh", "-c", script, "sh", *UNSHARE, VERBS_LOAD, "create", "20000", "2")
    result.assert_clean()
    assert result.report["observed"]["created"] > 80000


@namespaces
def test_a_process_is_named_by_the_pid_that_the_host_knows():
    with started(RDMASAN, "run", "--report=r.json", "--", *UNSHARE, ENDINGS, "leak", "wait", first_line="wait") as run:
        pid = run.pid
        for _ in ("unshare", "endings"):
            pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        run.stdin.close()
        assert run.wait() == 23
    assert read_report(Path("r.json"))["findings"][0]["pids"] == [pid]


@namespaces
def test_no_process_of_a_namespace_is_signalled_for_having_rdmasans_pid():
    # rdmasan is pid 1 of the outer namespace, and the shell is pid 1 of the inner one.
    script = 'trap "echo signalled" URG; "$0" create 50000; echo finished'
    result = subprocess.run([*UNSHARE, RDMASAN, "run", "--", *UNSHARE, "sh", "-c", script, VERBS_LOAD],
                            capture_output=True, text=True)
    assert result.returncode == 0 and "finished" in result.stdout and "signalled" not in result.stdout, result.stderr


@namespaces
@pytest.mark.parametrize("start", ['exec "$@"', '"$@"; exit $?'])
def test_abort_on_error_stops_the_right_thread(start):
    result = rdmasan("run", "--abort-on-error", "--", *UNSHARE, "sh", "-c", start, "sh", ENDINGS, "overrun", "say")
    assert result.report["command"]["exit_code"] == 134 and "say" not in result.text.split(), result.text
    assert [finding["rule"] for finding in result.findings] == ["bad-sge"]


@namespaces
def test_a_sweep_learns_from_a_namespace_that_its_peer_must_die():
    with subprocess.Popen(["sleep", "99"]) as sweep:
        rdmasan("run", f"--sweep-with-peer={sweep.pid}", "--fail=peer_death", "--", *UNSHARE, VERBS_LOAD, "post", "1")
        sweep.terminate()
    assert sweep.returncode == -signal.SIGUSR1


@namespaces
def test_the_exit_code_of_a_process_in_a_namespace_is_known():
    result = rdmasan("run", "--", *UNSHARE, "sh", "-c", '"$0" fail; exit 3', ENDINGS)
    assert "exited with 1" in " ".join(result.report["incomplete_reasons"]), result.text


@namespaces
def test_a_container_has_its_own_symbols_and_needs_no_libunwind(root, share):
    assert_leak_with_line(in_container(root, share, "/usr/bin/true", "leak"), "true")
    in_container(root, share, "/usr/bin/true").assert_clean()
    assert not share.exists()


@namespaces
@as_root
def test_a_set_uid_program_is_followed_only_where_its_owner_has_no_id(public):
    program = shutil.copy("/usr/bin/true", public)
    os.chown(program, 1234, 1234)
    os.chmod(program, 0o4755)
    script = ["sh", "-c", '"$0" && "$1"', program, ENDINGS]
    rdmasan("run", "--", "unshare", "--map-root-user", *script).assert_clean()
    assert_incomplete(rdmasan("run", "--", *script), "set-uid")


@namespaces
def test_stacks_without_libunwind_are_the_same(root, share):
    def stacks(result):
        return sorted([(frame["function"], frame["line"]) for frame in f["stacks"]["created"]] for f in result.findings)

    on_host = rdmasan("run", "--", VERBS_LOAD, "callers", "1000")
    assert len(on_host.findings) >= 2
    assert stacks(in_container(root, share, "/bin/load", "callers", "1000")) == stacks(on_host)


@namespaces
@pytest.mark.parametrize("debug_file", [None, "beside", "by build id"])
def test_symbols_outlive_a_container_that_is_killed_at_once(root, share, debug_file):
    Path("opt").mkdir()
    shutil.copy(ENDINGS, "opt/real")
    Path("opt/app").symlink_to("/opt/real")
    if debug_file:
        (build_id,) = re.findall(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", ENDINGS], text=True))
        place = root / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
        place = Path("opt/real.debug") if debug_file == "beside" else place
        place.parent.mkdir(parents=True, exist_ok=True)
        shell('objcopy --only-keep-debug opt/real "$1" && objcopy -S --add-gnu-debuglink="$1" opt/real', place,
              check=True)
    finding = in_container(root, share, "/bin/sh", "-c", "/opt/app overrun kill; exit").only(rule="bad-sge")
    assert "post_past_the_end" in functions(finding, "detected")
    assert any((frame["file"] or "").endswith("endings.c") and frame["line"] for frame in finding["stacks"]["detected"])


@pytest.fixture
def engine(root, share):
    """Like Docker's daemon, it starts a container that does not descend from rdmasan and inherits nothing from it."""
    os.mkfifo("request")
    os.mkfifo("reply")
    script = 'read -r words <request; bash "$@" $words; echo >reply'
    with subprocess.Popen(["bash", "-c", script, "bash", CONTAINER, root, share], stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL) as process:
        yield
        process.stdin.close()
        process.kill()


@namespaces
def test_a_container_that_an_engine_starts_is_followed(engine, share):
    client = "echo /usr/bin/true leak >request; read -r _ <reply"
    assert_leak_with_line(rdmasan("run", "--share", share, "--", "sh", "-c", client), "true")


@namespaces
def test_a_container_that_outlasts_the_command_withholds_the_verdict(engine, root, share):
    (root / "script").write_text("/usr/bin/true; echo >/started; read -r _")
    client = "echo /bin/sh /script >request; until test -e root/started; do sleep 0.05; done"
    assert_incomplete(rdmasan("run", "--share", share, "--settle=0.2", "--", "sh", "-c", client), "whatever sh (pid")


def test_a_shared_folder_that_no_container_used_withholds_the_verdict(share):
    assert_incomplete(rdmasan("run", "--share", share, "--", ENDINGS), "whatever --share was meant for")


@namespaces
def test_a_namespace_that_cannot_reach_rdmasan_withholds_the_verdict(share):
    command = ["sh", "-c", '"$0"; "$@" "$0" leak', ENDINGS, *UNSHARE, "--net"]
    assert_incomplete(rdmasan("run", "--", *command), "endings, which started in another root or namespace")
    assert_leak_with_line(rdmasan("run", "--share", share, "--", *command))


@namespaces
def test_a_namespace_without_the_key_withholds_the_verdict():
    result = rdmasan("run", "--", "sh", "-c", '"$0"; env -u RDMASAN_DOOR "$@" "$0" leak', ENDINGS, *UNSHARE)
    assert_incomplete(result, "RDMASAN_DOOR")


@as_root
@pytest.mark.parametrize("launcher", [AS_NOBODY, ["su", "--shell=/usr/bin/env", "--", "nobody"]])
def test_a_change_of_user_is_followed(public, share, launcher):
    for file in (ENDINGS, FAKE_VERBS):
        shutil.copy(file, public)
    command = ["env", f"LD_LIBRARY_PATH={public}", *launcher, public / "endings", "leak"]
    assert_leak_with_line(rdmasan("run", "--share", share, "--", *command))


@as_root
def test_a_change_of_user_needs_no_option_if_the_shim_is_readable(public):
    for file in (ENDINGS, FAKE_VERBS, RDMASAN):
        shutil.copy(file, public)
    shutil.copytree(RDMASAN.parent / "lib/rdmasan", public / "lib/rdmasan")
    subprocess.run([public / "rdmasan", "run", "--report=r.json", "--", *AS_NOBODY, public / "endings", "leak"],
                   env=os.environ | {"LD_LIBRARY_PATH": str(public)})
    report = read_report(Path("r.json"))
    assert report["complete"] and [finding["rule"] for finding in report["findings"]] == ["leak"]


@as_root
@namespaces
def test_a_process_whose_pid_cannot_be_told_withholds_the_verdict():
    # It still sees the host's /proc, and so finds the ring.
    result = rdmasan("run", "--", "unshare", "--pid", "--fork", "--net", ENDINGS)
    assert_incomplete(result, "endings, which is in another PID namespace")


@namespaces
def test_a_sweep_follows_a_pid_namespace():
    result = rdmasan("sweep", "--only=ibv_reg_mr", "--", *UNSHARE, ENDINGS, "on-failure", "segfault")
    assert result.only(rule="crash")["details"]["fail"] == "ibv_reg_mr:1"


@as_root
def test_a_user_who_cannot_read_the_shim_withholds_the_verdict():
    result = rdmasan("run", "--share=private", "--", "sh", "-c", '"$0"; "$@" true', ENDINGS, *AS_NOBODY)
    assert_incomplete(result, "true, which runs as another user")


def knock(address, key):
    """Returns how many descriptors rdmasan hands over."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as door:
        door.connect(address.replace("@", "\0", 1))
        try:
            door.send(key.encode() + bytes(4))
            descriptors = socket.recv_fds(door, 1, 1)[1]
        except ConnectionError:
            return 0
        for descriptor in descriptors:
            os.close(descriptor)
        return len(descriptors)


@pytest.mark.parametrize("is_shared", [False, True])
def test_the_ring_goes_only_to_those_who_were_given_it(share, is_shared):
    options = ["--share", share] if is_shared else []
    script = 'echo "$RDMASAN_DOOR" >door; echo ready; read -r _'
    with started(RDMASAN, "run", "--settle=0.1", *options, "--", "sh", "-c", script, first_line="ready") as run:
        door = Path("door").read_text().strip()
        key, address = door[:32], door[64:]
        assert (knock(address, "0" * 32), knock(address, key)) == (0, 1)
        if is_shared:
            assert (share / "env").stat().st_mode & 0o777 == 0o600
        if os.geteuid() == 0:
            os.seteuid(65534)
            try:
                assert knock(address, key) == is_shared
            finally:
                os.seteuid(0)
        run.communicate()


@pytest.mark.parametrize("name, status", [(".", 125), ("a b", 2), ("x" * 110, 2), ("no/such", 125)])
def test_a_folder_that_cannot_be_shared_is_refused(public, name, status):
    (public / "mine").touch()
    result = rdmasan("run", "--share", public / name, "--", "touch", "ran")
    assert result.status == status and "--share" in result.text
    assert os.listdir(public) == ["mine"] and not Path("ran").exists()
