"""What the tests share for running rdmasan, on this machine or in the lab, and for reading its reports."""

import json
import os
import re
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest

SOURCE = Path(__file__).resolve().parents[1]
RDMASAN = Path(os.environ.get("RDMASAN", SOURCE / "build/rdmasan")).resolve()
PROGRAMS = RDMASAN.parent / "tests/programs"
SCRIPTS = SOURCE / "tests/vm/scripts"
FIXTURES = SOURCE / "tests/fixtures"
VERBS_LOAD = RDMASAN.parent / "bench/verbs_load"  # a program that is linked to the fake verbs library
PROMETHEUS = RDMASAN.parent / "unpacked/prometheus/usr/bin"
SCHEMA = jsonschema.Draft202012Validator(json.loads((SOURCE / "docs/report.schema.json").read_text()))
TIMEOUT = 1800  # in seconds; the first boot downloads a kernel
KERNELS = ["debian-6.1", "debian-6.12", "debian-7.3"]
# These scenarios leave the guest as they found it, so that one boot can run them again and again.
REPEATABLE = ["nvme", "iser", "nfs", "rds", "srp", "nvme-removal", "iser-removal", "rds-removal", "nfs-refused",
              "nvme-storm", "nvme-storm-removal", "nvme-port-removal", "nvme-resets", "nvme-srq", "nvme-reload"]
SHARED_FIXTURES = set()


def shared_fixture(function):
    """A costly fixture, such as a guest's run. It is made once, and conftest.py gives all its tests to one worker."""
    SHARED_FIXTURES.add(function.__name__)
    return pytest.fixture(scope="module")(function)


@dataclass
class Result:
    status: int
    text: str
    report: dict

    @property
    def findings(self):
        """The errors and warnings, without the notes."""
        return [finding for finding in self.report["findings"] if finding["severity"] != "note"]

    @property
    def summary(self):
        return sorted((f["rule"], f["resource"], f["owner"], f["count"]) for f in self.findings)

    def only(self, **wanted):
        """The one finding, of any severity, whose fields have these values."""
        matches = [f for f in self.report["findings"] if all(f[key] == value for key, value in wanted.items())]
        assert len(matches) == 1, self.text
        return matches[0]

    def assert_clean(self):
        assert (self.status, self.report.get("verdict")) == (0, "clean"), self.text
        assert self.report["complete"] and self.report["observed"]["lost_events"] == 0
        assert self.report["observed"]["created"] > 0


def installed_version(package):
    """The version of this Debian package, or "" if it is not installed."""
    query = ["sh", "-c", 'dpkg-query --show --showformat \'${Version}\' "$0"', package]
    return subprocess.run(query, capture_output=True, text=True).stdout


def read_report(path):
    if not path.exists():
        return {}
    report = json.loads(path.read_text())
    SCHEMA.validate(report)
    return report


def rdmasan(command, *arguments, timeout=TIMEOUT, program=(RDMASAN,), **options):
    report = Path("report.json")
    report.unlink(missing_ok=True)
    process = subprocess.run(
        [*program, command, "--report", report, *arguments],
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=timeout, **options,
    )
    return Result(process.returncode, process.stdout.decode(errors="replace"), read_report(report))


class Cases:
    """Runs a script of tests/vm/scripts in one guest. `cases[NAME]` is the result of its `record NAME COMMAND`."""

    def __init__(self, folder, script, *lab_arguments, arguments=(), program=(RDMASAN,)):
        self.folder = folder
        process = subprocess.run(
            [*program, "lab", "--timeout", "1500", *lab_arguments, "--", "bash", SCRIPTS / script, *arguments],
            cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT,
        )
        assert process.returncode == 0, process.stderr.decode(errors="replace")

    def __getitem__(self, name):
        return Result(
            int((self.folder / f"{name}.status").read_text()),
            (self.folder / f"{name}.out").read_text(errors="replace"),
            read_report(self.folder / f"{name}.json"),
        )


def shell(script, *arguments, **options):
    """Runs a line of bash in which `rdmasan` and the test programs are on the PATH."""
    path = f"{RDMASAN.parent}:{PROGRAMS}:{os.environ['PATH']}"
    return subprocess.run(["bash", "-c", script, "bash", *arguments], env=os.environ | {"PATH": path}, text=True,
                          stdin=subprocess.DEVNULL, capture_output=True, timeout=120, **options)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


@contextmanager
def started(*command, first_line, **options):
    """Starts the command, and yields its process once it has printed first_line. Kills it afterwards."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                          **options) as process:
        try:
            assert process.stdout.readline() == first_line + "\n"
            yield process
        finally:
            process.kill()


def functions(finding, role="created"):
    return [frame["function"] for frame in finding["stacks"][role]]


def assert_marked_lines(finding, source, roles=r"\w+"):
    """Asserts that each source line marked `// <- ROLE` is in the finding's stack with that role."""
    for number, line in enumerate(source.read_text().splitlines(), 1):
        for role in re.findall(f"// <- ({roles})", line):
            places = [(Path(frame["file"]).name, frame["line"]) for frame in finding["stacks"][role] if frame["file"]]
            assert (source.name, number) in places, (role, places)
