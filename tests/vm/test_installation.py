"""An installed rdmasan needs neither its checkout nor root."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from guest import PROGRAMS, RDMASAN, SOURCE, TIMEOUT, read_report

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


def make_package(kind, folder):
    output("cpack", "-G", kind, "-B", folder, cwd=RDMASAN.parent)
    (package,) = folder.glob("rdmasan*")
    return package


def assert_names_leaks_with_its_own_libraries(prefix):
    programs = [prefix / "bin/rdmasan", *(prefix / "libexec/rdmasan").iterdir()]
    libraries = re.findall(r"(\S+)\.so\S* => (.*)", output("ldd", *programs))
    from_the_host = {name for name, path in libraries if not path.startswith(str(prefix))}
    assert from_the_host <= {"libc", "libm", "libstdc++", "libgcc_s", "libcrypto", "libz"}
    assert list((prefix / "share/doc/rdmasan/bundled").glob("libbpf*.copyright"))

    def leaks(command, *arguments):
        process = subprocess.run([programs[0], command, "--report=report.json", *arguments], stdin=subprocess.DEVNULL,
                                 capture_output=True, timeout=TIMEOUT)
        assert process.returncode == 23, process.stderr.decode(errors="replace")
        findings = read_report(Path("report.json"))["findings"]
        return [(f["resource"], f["owner"]) for f in findings if f["rule"] == "leak"]

    assert leaks("run", "--", PROGRAMS / "endings", "leak") == [("mr", "endings")]
    assert leaks("lab", "--bug", "rpcrdma-pd") == [("pd", "rpcrdma")]


@pytest.mark.full
def test_tarball_works_wherever_it_is_unpacked(tmp_path):
    prefix = tmp_path / "any place, même ici"
    prefix.mkdir()
    output("tar", "--extract", "--strip-components=1", "--file", make_package("TGZ", tmp_path), cwd=prefix)
    assert_names_leaks_with_its_own_libraries(prefix)


@pytest.mark.full
def test_rpm_works_when_it_is_unpacked(tmp_path):
    package = make_package("RPM", tmp_path)

    def query(what):
        return output("rpm", "--dbpath", tmp_path / "database", "--query", "--package", what, package)

    assert "glibc >= 2." in query("--requires") and ".so" not in query("--provides")
    assert not {"/usr/bin", "/usr/libexec", "/usr/share/man"} & set(query("--list").splitlines())
    output("bash", "-o", "pipefail", "-c", 'rpm2archive - <"$0" | tar --extract --gzip', package)
    assert_names_leaks_with_its_own_libraries(tmp_path / "usr")


@pytest.mark.full
def test_debian_package(open_folder):
    package = make_package("DEB", open_folder)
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
