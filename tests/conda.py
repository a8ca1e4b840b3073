"""Libraries and programs from conda-forge, which has newer versions than Debian."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from guest import TIMEOUT

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rdmasan-tests"
DEFAULT = ("ucx", "libfabric", "openmpi", "rdma-core")


def output_of(*command, **options):
    process = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def conda_prefix(packages=DEFAULT):
    """The conda-forge environment with these packages, which is made once and never updated.

    Remove the cache to get conda-forge's current versions.
    """
    link = CACHE / "+".join(packages)
    if not link.exists():
        if not shutil.which("micromamba"):
            pytest.fail("Install micromamba: this case takes its libraries from conda-forge.", pytrace=False)
        CACHE.mkdir(parents=True, exist_ok=True)
        # An environment contains its own path and cannot be renamed, so a link to it is renamed into place instead.
        folder = Path(tempfile.mkdtemp(prefix="conda-", dir=CACHE))
        try:
            output_of("micromamba", "create", "-y", "-p", folder / "prefix", "--override-channels", "-c", "conda-forge",
                      *packages)
        except BaseException:
            shutil.rmtree(folder)
            raise
        (folder / "link").symlink_to(folder / "prefix")
        (folder / "link").replace(link)
    return link.resolve()
