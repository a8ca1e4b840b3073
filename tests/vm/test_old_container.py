"""`run` in a Debian 11 container with its own PID and mount namespaces, on Soft-RoCE and that release's libibverbs."""

import pytest
from guest import PROGRAMS, SOURCE, Cases, assert_marked_lines, shared_fixture
from roots import CONTAINER, build_against, debian_root

pytestmark = pytest.mark.full
PROGRAM = SOURCE / "tests/programs/special/forgets_mr.c"


@shared_fixture
def debian_11(tmp_path_factory):
    root = debian_root("bullseye", ["coreutils", "libc6-dev", "libibverbs-dev"])
    assert not list(root.rglob("libunwind*"))
    folder = tmp_path_factory.mktemp("debian_11")
    (folder / "opt").mkdir()
    libraries = ["usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu"]
    build_against(root, libraries, PROGRAM, "-libverbs", "-o", folder / "opt/forgets_mr")
    build_against(root, libraries, PROGRAM, "-Wl,--undefined=verbs_provider_rxe", "-l:librxe-rdmav33.a",
                  "-l:libibverbs.a", "-l:libnl-route-3.so.200", "-l:libnl-3.so.200", "-l:libpthread.so.0",
                  "-l:libdl.so.2", "-DKEEPS_DEVICE", "-o", folder / "opt/bypasses")
    return Cases(folder, "container.sh", arguments=[CONTAINER, root, PROGRAMS])


def test_a_leak_is_named_with_its_line(debian_11):
    result = debian_11["leak"]
    assert result.status == 23 and result.report["complete"], result.text
    finding = result.only(rule="leak", resource="mr", owner="forgets_mr", devices=["rxe0"])
    assert_marked_lines(finding, PROGRAM)


def test_its_twin_is_clean(debian_11):
    debian_11["fixed"].assert_clean()


def test_a_sleeping_thread_is_found_in_a_pid_namespace(debian_11):
    assert debian_11["hang"].only(rule="lost-wakeup")["owner"] == "arms_once"


def test_netlink_shows_a_private_libibverbs_in_the_container(debian_11):
    result = debian_11["bypass"]
    assert (result.status, result.report["verdict"]) == (24, "not-observed"), result.text
    assert "bypasses (pid" in result.text
