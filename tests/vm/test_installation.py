"""An installed rdmasan needs neither its checkout nor root."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from guest import RDMASAN, SOURCE, TIMEOUT, read_report

NOBODY = 65534


def output(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


@pytest.fixture
def open_folder():
    """A temporary folder that every user can write to. Other users cannot enter tmp_path."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        yield Path(name)


def assert_works_for_an_ordinary_user(prefix, folder):
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    environment = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(folder)}

    def summary(*arguments):
        process = subprocess.run(["rdmasan", "lab", "--report=report.json", *arguments], cwd=folder, env=environment,
                                 stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT, **user)
        assert process.returncode == 23, process.stderr.decode(errors="replace")
        findings = read_report(folder / "report.json")["findings"]
        return [(f["rule"], f["resource"], f["owner"]) for f in findings if f["severity"] == "error"]

    assert summary("--scenario", "nfs", "--bug", "rpcrdma-pd") == [("leak", "pd", "rpcrdma")]
    shutil.copy(RDMASAN.parent / "tests/programs/busy_pd", folder)
    drop_root = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    in_guest = subprocess.run(["rdmasan", "lab", "--", *drop_root, "rdmasan", "run", "--", "./busy_pd"], cwd=folder,
                              env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT, **user)
    assert in_guest.returncode == 23 and b"error[destroy-busy]" in in_guest.stderr, in_guest.stderr


@pytest.mark.full
def test_debian_package(open_folder):
    output("cpack", "-B", open_folder, cwd=RDMASAN.parent)
    package = next(open_folder.glob("*.deb"))
    depends = output("dpkg-deb", "-f", package, "Depends")
    assert all(name in depends for name in ["libbpf1", "libdw1", "libunwind8", "libprometheus-cpp-pull"])
    assert "qemu-system-x86" in output("dpkg-deb", "-f", package, "Recommends")
    output("dpkg-deb", "-x", package, open_folder / "root")
    assert_works_for_an_ordinary_user(open_folder / "root/usr", open_folder)


def test_installation_is_whole_and_points_nowhere_else(tmp_path):
    prefix = tmp_path / "a prefix"
    output("cmake", "--install", RDMASAN.parent, "--prefix", prefix)
    assert not [path for path in prefix.rglob("*") if path.is_symlink()]
    program = prefix / "bin/rdmasan"
    assert "rpcrdma-pd" in output(program, "lab", "--list")
    maps = output(program, "run", "--allow-no-rdma", "--", "cat", "/proc/self/maps")
    assert f"{prefix}/lib/rdmasan/librdmasan-preload.so" in maps


def test_man_page_has_every_command_and_option():
    page = (SOURCE / "packaging/rdmasan.1").read_text().replace("\\-", "-")
    commands = re.findall(r"^  ([a-z]+) ", output(RDMASAN, "--help"), re.M)
    assert "sweep" in commands
    for command in commands:
        assert f".B rdmasan {command}" in page
        for option in re.findall(r"^  (--[a-z-]+)", output(RDMASAN, command, "--help"), re.M):
            assert re.search(f'"{option}[ "]', page), option


@pytest.mark.parametrize(
    "words, expected",
    [("sw", "sweep"), ("report --sin", "--since"), ("run --checks l", "lifecycle"), ("rules undr", "undrained-qp"),
     ("lab --bug rpcrdma-p", "rpcrdma-pd"), ("lab --scenario nfs-u", "nfs-umount"), ("run -- ls --he", "")],
)
def test_completion(words, expected):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _rdmasan; echo "${COMPREPLY[*]}"'
    assert output("bash", "-c", script, SOURCE / "packaging/completion.sh", RDMASAN, *words.split()).strip() == expected
