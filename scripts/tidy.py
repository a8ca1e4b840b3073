"""tidy.py BUILD FILE...: runs clang-tidy on each file, unless it has passed before with the very same inputs."""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

BUILD = Path(sys.argv[1])
# Outside the checkout, so that a fresh clone profits too.
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rdmasan-tests/tidy"
INCLUDE_FOLDERS = [Path("src"), Path("tests/unit"), Path("tests/programs"), BUILD / "src/collect/kernel"]
ENTRIES = json.loads((BUILD / "compile_commands.json").read_text())
COMMANDS = {Path(entry["file"]): entry["command"] for entry in ENTRIES}
# The versions of the packages stand for the system's headers, and for clang-tidy itself.
PACKAGES = subprocess.run(["dpkg-query", "-W", "*-dev", "clang-tidy*"], capture_output=True).stdout


@cache
def included_by(file: Path) -> list[Path]:
    names = re.findall(r'^#include "(.*)"', file.read_text(), re.M)
    return [folder / name for name in names for folder in [file.parent, *INCLUDE_FOLDERS] if (folder / name).exists()]


def key_of(file: Path, flags: str) -> str:
    inputs, pending = {file, Path(".clang-tidy")}, [file]
    while pending:
        fresh = set(included_by(pending.pop())) - inputs
        inputs |= fresh
        pending += fresh
    digest = hashlib.sha256(PACKAGES + flags.replace(str(Path.cwd()), "").encode())
    for path in sorted(inputs):
        digest.update(bytes(path) + b"\0" + path.read_bytes())
    return digest.hexdigest()


def passes(file: Path) -> bool:
    database = BUILD / "bpf" if file.name.endswith(".bpf.c") else BUILD
    flags = COMMANDS.get(file.resolve(), "") if database == BUILD else (database / "compile_flags.txt").read_text()
    mark = PASSED / key_of(file, flags)
    if mark.exists():
        return True
    result = subprocess.run(["clang-tidy", "--quiet", "-p", database, file], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
        return False
    mark.touch()
    return True


PASSED.mkdir(parents=True, exist_ok=True)
with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    outcomes = list(pool.map(passes, map(Path, sys.argv[2:])))
sys.exit(not all(outcomes))
