"""Root folders for containers, and programs that are built for an older glibc."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from conda import CACHE, output_of
from guest import SOURCE

CONTAINER = SOURCE / "tests/container.sh"
MOUNT_POINTS = ["proc", "dev", "sys", "tmp", "opt"]


def small_root(folder, programs):
    """Makes a root with these programs, which are given by their paths in it, and only the libraries that they need."""
    for name in MOUNT_POINTS:
        (folder / name).mkdir(parents=True)
    for place, program in programs.items():
        libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", program], text=True))
        for target, file in [(place, program), *zip(libraries, libraries)]:
            copy = folder / target.lstrip("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
    return folder.resolve()


def debian_root(release, packages):
    """These packages of a Debian release, and those that they need, unpacked once from the host's mirror."""
    root = CACHE / "+".join([release, *packages])
    if not root.exists():
        if not shutil.which("mmdebstrap"):
            pytest.fail("Install mmdebstrap: this case makes a root from Debian's packages.", pytrace=False)
        mirror = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian")
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            draft = Path(folder) / "root"
            output_of("mmdebstrap", "--mode=chrootless", "--variant=extract", "--include=" + ",".join(packages),
                      release, draft, f"deb {mirror.split()[0]} {release} main")
            for name in MOUNT_POINTS:
                (draft / name).mkdir(exist_ok=True)
            # The host's linker would follow an absolute link out of the root.
            for link in [path for path in draft.rglob("*") if path.is_symlink() and path.readlink().is_absolute()]:
                target = os.path.relpath(f"{draft}{link.readlink()}", link.parent)
                link.unlink()
                link.symlink_to(target)
            draft.rename(root)
    return root


def build_against(root, libraries, *arguments):
    """Runs gcc with the headers and libraries of another root. `libraries` are its folders of libraries."""
    folders = [f"{option}{root / folder}" for folder in libraries for option in ("-B", "-L", "-Wl,-rpath-link,")]
    output_of("gcc", "-g", "-O1", "-D_GNU_SOURCE", f"--sysroot={root}", *folders, *arguments)
