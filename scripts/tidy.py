"""tidy.py BUILD FILE...: runs clang-tidy on the files, except those that have passed before with the same inputs.

A new or changed file is checked alone. A change to a header can affect a hundred files, and most of clang-tidy's time
goes to the standard headers. So the files of which only a header has changed are checked together, one unit for each
build target.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

BUILD = Path(sys.argv[1])
# The marks are kept outside the checkout, so that a fresh clone can use them too.
MARKS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rdmasan-tests/tidy"
ENTRIES = json.loads((BUILD / "compile_commands.json").read_text())
COMMANDS = {Path(entry["file"]): entry["command"] for entry in ENTRIES}
# The versions of the packages stand for the system's headers, and for clang-tidy itself.
PACKAGES = subprocess.run(["dpkg-query", "-W", "*-dev", "clang-tidy*"], capture_output=True).stdout
OWN_INCLUDE_FLAG = re.compile(rf'-(?:I|isystem )"?{re.escape(str(Path.cwd()))}/([^" ]+)')
INCLUDE_FOLDERS = {Path(folder) for command in COMMANDS.values() for folder in OWN_INCLUDE_FLAG.findall(command)}


@dataclass
class Source:
    path: Path
    database: Path  # the folder that has its compile command
    target: str  # files with the same value can be compiled as one unit
    text_mark: Path  # exists if this text has passed, whatever its headers were
    inputs_mark: Path  # exists if this text has passed with these headers


@cache
def included_by(file: Path) -> list[Path]:
    names = re.findall(r'^#include "(.*)"', file.read_text(), re.M)
    return [folder / name for name in names for folder in [file.parent, *INCLUDE_FOLDERS] if (folder / name).exists()]


def with_headers(file: Path) -> set[Path]:
    inputs, pending = {file}, [file]
    while pending:
        fresh = set(included_by(pending.pop())) - inputs
        inputs |= fresh
        pending += fresh
    return inputs


def mark_of(inputs: Iterable[Path], flags: str) -> Path:
    digest = hashlib.sha256(PACKAGES + flags.replace(str(Path.cwd()), "").encode())
    for path in sorted([*inputs, Path(".clang-tidy")]):
        digest.update(bytes(path) + b"\0" + path.read_bytes())
    return MARKS / digest.hexdigest()


def source_of(file: Path) -> Source:
    database = BUILD / "bpf" if file.name.endswith(".bpf.c") else BUILD
    flags = COMMANDS.get(file.resolve(), "") if database == BUILD else (database / "compile_flags.txt").read_text()
    # A command ends in "-o FOLDER/TARGET.dir/OBJECT -c SOURCE".
    target = flags.rpartition(".dir/")[0] if file.suffix == ".cpp" else ""
    return Source(file, database, target or str(file), mark_of([file], flags), mark_of(with_headers(file), flags))


def passes(unit: list[Source]) -> bool:
    first, *others = unit
    command = ["clang-tidy", "--quiet", f"-p={first.database}", str(first.path)]
    if others:
        command += [r"--header-filter=/(src|tests|bench)/.*\.(h|hpp|cpp)$"]
        command += [f"--extra-arg=-include{other.path.resolve()}" for other in others]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode == 0:
        for source in unit:
            source.text_mark.touch()
            source.inputs_mark.touch()
    elif not others:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


def main() -> None:
    MARKS.mkdir(parents=True, exist_ok=True)
    by_unit: dict[str, list[Source]] = defaultdict(list)
    for source in map(source_of, map(Path, sys.argv[2:])):
        if not source.inputs_mark.exists():
            by_unit[source.target if source.text_mark.exists() else str(source.path)].append(source)
    units = sorted(by_unit.values(), key=len, reverse=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = [unit for unit, passed in zip(units, pool.map(passes, units)) if not passed]
        # Two files of a unit may give one name to different things, so only a file that fails alone has failed.
        retried = list(pool.map(passes, [[source] for unit in failed if len(unit) > 1 for source in unit]))
    sys.exit(not all(retried) or any(len(unit) == 1 for unit in failed))


main()
