"""The kernels that the lab can boot, the options for test rigs, and `git bisect run`."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from guest import RDMASAN, SOURCE, TIMEOUT, rdmasan

full = pytest.mark.full
MISUSE = SOURCE / "tests/vm/misuse"
CYCLE = ["--", "rdmasan", "watch", "--checks", "lifecycle", "--", "sh", "-c", "modprobe misuse && rmmod misuse"]


def lab(*arguments):
    process = subprocess.run([RDMASAN, "lab", *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True,
                             timeout=TIMEOUT)
    assert process.returncode == 0, process.stderr
    return process.stdout.splitlines()


@full
def test_a_rig_gets_its_command_line_package_disk_config_and_interface():
    script = """
        grep -o 'one=1 two' /proc/cmdline; command -v nvme
        dd if=/dev/zero of=/scratch/file bs=1M count=20 oflag=direct status=none && stat -c %s /scratch/file
        grep RDMA_RXE= /boot/config-$(uname -r); ip -o address show lab0 | grep -o 192.0.2.1; ls /sys/class/infiniband
        true
    """
    lines = lab("--kernel", "debian-7.3", "--no-rxe", "--append", "one=1", "--append", "two", "--package", "nvme-cli",
                "--disk", "64M", "--", "sh", "-c", script)
    assert lines == ["one=1 two", "/usr/sbin/nvme", str(20 << 20), "CONFIG_RDMA_RXE=m", "192.0.2.1"]


@full
def test_a_package_an_unpacked_one_and_an_image_all_boot():
    (release,) = lab("--kernel", "debian-6.1", "--no-rxe", "--", "uname", "-r")
    cache = os.environ.get("RDMASAN_CACHE", Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "rdmasan")
    # A small package is made of the cached kernel's image, and of the modules that a boot needs.
    root = Path(cache) / "debian-6.1"
    wanted = re.compile(r"virtio|9p|overlay|netfs|fscache|modules\.")
    shutil.copytree(root, "root", ignore=lambda folder, names: [
        name for name in names if "/modules/" in folder and Path(folder, name).is_file() and not wanted.search(name)])
    Path("root/DEBIAN").mkdir()
    Path("root/DEBIAN/control").write_text("Package: image\nVersion: 1\nArchitecture: all\nDescription: A kernel\n")
    subprocess.run(["dpkg-deb", "-Znone", "--build", "root", "image.deb"], check=True, capture_output=True)
    shutil.copy(f"root/boot/vmlinuz-{release}", "bzImage")
    for kernel in [["image.deb"], ["root"], ["bzImage", "--kernel-modules", "root"]]:
        assert lab("--no-rxe", "--kernel", *kernel, "--", "uname", "-r") == [release]

    result = rdmasan("lab", "--kernel", "bzImage", "--", "true")
    assert result.status == 2 and "--kernel-modules" in result.text
    result = rdmasan("lab", "--kernel", "root", "--bug", MISUSE)
    assert result.status == 2 and "without the headers" in result.text


@full
@pytest.mark.parametrize("arguments, status, words", [
    ("--kernel debian-4.99 -- true", 2, "choose one of the series"),
    ("--package no-such-package-here -- true", 2, "apt-cache search"),
    ("--append rdinit=/nothing -- true", 125, "read the whole console log"),
    ("--append rdinit=/nothing --bisect --scenario nvme", 125, "read the whole console log"),
    ("--kernel debian-5.10 -- rdmasan watch -- true", 125, "remedy"),
])
def test_a_kernel_that_cannot_be_fetched_booted_or_probed_gets_a_remedy(arguments, status, words):
    result = rdmasan("lab", *arguments.split(), env={**os.environ, "TMPDIR": os.getcwd()})
    assert result.status == status and words in result.text, result.text


@pytest.mark.parametrize("arguments", ["--kernel . --scenario nvme", "--module unbuilt.ko -- true", "--no-such-option"])
def test_bisect_skips_what_it_cannot_judge(arguments):
    assert rdmasan("lab", "--bisect", *arguments.split()).status == 125


@full
def test_git_bisect_finds_the_commit_that_leaks():
    def git(*arguments):
        return subprocess.run(["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *arguments],
                              check=True, capture_output=True, text=True, timeout=TIMEOUT).stdout

    source = Path(shutil.copytree(MISUSE, "misuse")) / "module/misuse.c"
    good = source.read_text()
    other = good.replace('if (releases("ah"))', "if (0)")
    bad = other.replace('if (releases("mr"))', "if (0)")
    git("init")
    # git tries the middle commit first, and that one does not compile.
    for subject, text in [("start", good), ("leak an AH", other), ("break the build", other + "broken"),
                          ("mend it", other), ("leak an MR", bad), ("end", bad + "\n")]:
        source.write_text(text.replace("ib_dealloc_pd(pd);", ""))  # rxe would wait a minute for a busy PD
        git("add", "misuse")
        git("commit", "-m", subject)
    git("bisect", "start", "HEAD", "HEAD~5")
    git("bisect", "run", RDMASAN, "lab", "--bisect=leak:ib_alloc_mr", "--bug", "./misuse", *CYCLE)
    assert git("log", "-1", "--format=%s", "refs/bisect/bad") == "leak an MR\n"
    assert "skip" in git("bisect", "log")
