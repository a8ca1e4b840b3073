"""`run` on rdma-core's real mlx5 and EFA libraries, over the mock of the kernel that docs/adapters.md describes."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from conda import conda_prefix, output_of
from guest import PROGRAMS, SOURCE, assert_marked_lines, rdmasan, shared_fixture
from mock_adapters import make_sysfs

SOURCES = SOURCE / "tests/programs/adapters"
MOCK = PROGRAMS / "adapters/libuverbs_mock.so"
IMITATIONS = ["nccl", "ucx", "libfabric"]
# Libraries keep a device and one PD of it open until they exit, so `leak` gives these only a note.
KEPT_FOR_LIFE = {("nccl", "probe_pd"), ("nccl", "pd"), ("ucx", "context"), ("libfabric", "context")}
# A test asks for its fixture by name as it runs, so conftest.py cannot see which tests share the compiled programs.
CONDA_MARKS = [pytest.mark.xdist_group("current"), pytest.mark.full]
on_both = pytest.mark.parametrize("rig", ["system", pytest.param("current", marks=CONDA_MARKS)], indirect=True)
on_current = pytest.mark.parametrize("rig", [pytest.param("current", marks=CONDA_MARKS)], indirect=True)


@dataclass
class Rig:
    prefix: Path
    programs: Path
    sysfs: Path

    @property
    def environment(self):
        return os.environ | {"LD_PRELOAD": str(MOCK), "SYSFS_PATH": str(self.sysfs)}

    def output(self, program, *arguments):
        """The lines that the program prints without rdmasan."""
        return output_of(self.programs / program, *arguments, env=self.environment).splitlines()

    def run(self, program, *arguments):
        """The result of `rdmasan run`, which must not change what the program prints or how it ends."""
        result = rdmasan("run", "--", "sh", "-c", 'exec "$@" >output', "sh", self.programs / program, *arguments,
                         env=self.environment)
        assert result.report["command"]["exit_code"] == 0, result.text
        assert Path("output").read_text().splitlines() == self.output(program, *arguments)
        return result


@pytest.fixture(scope="module")
def system():
    return Path("/usr"), PROGRAMS / "adapters"


@shared_fixture
def current(tmp_path_factory):
    """The programs, compiled for conda-forge's rdma-core."""
    prefix, folder = conda_prefix(), tmp_path_factory.mktemp("adapters")

    def gcc(*arguments):
        output_of("gcc", "-g", "-O1", "-Wall", "-Wextra", "-Wshadow", "-Werror", "-D_GNU_SOURCE", "-DCURRENT_RDMA_CORE",
                  f"-I{SOURCES}", "-isystem", prefix / "include", *arguments, cwd=folder)

    gcc("-c", SOURCES / "common.c", SOURCES / "queues.c")
    output_of("ar", "rc", "common.a", "common.o", "queues.o", cwd=folder)
    for source in [*map(source_of, IMITATIONS), *SOURCES.glob("cases/*.c"), *SOURCES.glob("current/*.c")]:
        gcc(source, "common.a", "-o", source.stem, f"-L{prefix}/lib",
            f"-Wl,--as-needed,-rpath,{prefix}/lib", "-libverbs", "-lmlx5", "-lefa")
    return prefix, folder


@pytest.fixture
def rig(request, tmp_path):
    return Rig(*request.getfixturevalue(request.param), make_sysfs(tmp_path / "sys"))


def source_of(program):
    return next(SOURCES.rglob(f"{program}.c"))


@dataclass
class Making:
    line: int
    resource: str
    size: int | None


def makings_of(program):
    """For each name of a release, the lines that are marked as making what it releases."""
    makings = {}
    for number, line in enumerate(source_of(program).read_text().splitlines(), 1):
        for name, resource, size in re.findall(r"// made: (\w+) (\w+) ?(\d*)", line):
            makings.setdefault(name, []).append(Making(number, resource, int(size) if size else None))
    return makings


def releases_in(output):
    return [line.split()[1] for line in output if line.startswith("released ")]


def unchecked(result, words):
    return [line for line in result.report["observed"]["unchecked"] if words in line]


def assert_all_released(rig, program, *arguments):
    output = rig.output(program, *arguments)
    assert set(releases_in(output)) == set(makings_of(program))
    assert not [line for line in output if line.startswith("refused")]
    result = rig.run(program, *arguments)
    result.assert_clean()
    observed = result.report["observed"]
    assert observed["destroyed"] >= len(releases_in(output)), result.text
    # NCCL never closes its device, which is worth only a note.
    notes = [("leak", "context")] if program == "nccl" else []
    assert [(f["rule"], f["resource"]) for f in result.report["findings"]] == notes, result.text
    return result


def assert_each_omission_is_one_finding(rig, program, name):
    count = releases_in(rig.output(program)).count(name)
    assert count > 0
    for occurrence in range(1, count + 1):
        result = rig.run(program, f"{name}#{occurrence}")
        # The kernel refuses to destroy what the leaked object holds. Those findings must name the leak as their cause.
        causes = [finding for finding in result.report["findings"]
                  if finding["caused_by"] is None and (program, finding["resource"]) != ("nccl", "context")]
        assert len(causes) == 1, result.text
        leak = causes[0]
        lines = [frame["line"] for frame in leak["stacks"]["created"] if f"/{program}.c" in str(frame["file"])]
        makings = [making for making in makings_of(program)[name] if making.line in lines]
        assert len(makings) == 1, result.text
        assert (leak["rule"], leak["owner"], leak["count"]) == ("leak", program, 1), result.text
        assert (leak["resource"], leak["bytes"]) == (makings[0].resource, makings[0].size), result.text
        is_note = (program, name) in KEPT_FOR_LIFE
        assert (leak["severity"] == "note", result.status) == (is_note, 0 if is_note else 23), result.text


@on_both
def test_nccl_is_clean_and_fully_checked(rig):
    # There are 600 sends and receives, 300 flushes, and 3 signaled writes to the FIFO.
    assert "completions: 1503" in rig.output("nccl")
    assert not unchecked(assert_all_released(rig, "nccl"), "direct verbs")


@on_current
def test_nccl_registers_with_data_direct(rig):
    assert rig.output("nccl").count("mlx5 access: 1") == 2


@on_both
def test_ucx_is_clean_and_its_devx_queues_are_said_to_be_unchecked(rig):
    assert "completions: 600" in rig.output("ucx")
    result = assert_all_released(rig, "ucx")
    assert [line for line in unchecked(result, "direct verbs") if "lkey" not in line], result.text


@on_both
def test_libfabric_is_clean_and_fully_checked(rig):
    assert "completions: 1200" in rig.output("libfabric")
    assert not unchecked(assert_all_released(rig, "libfabric"), "direct verbs")


@on_current
def test_the_direct_path_of_efa_is_said_to_be_unchecked(rig):
    assert "completions: 1200" in rig.output("libfabric", "direct")
    assert unchecked(assert_all_released(rig, "libfabric", "direct"), "direct verbs")


@on_both
@pytest.mark.parametrize(
    "program, name", [(program, name) for program in IMITATIONS for name in makings_of(program)]
)
def test_one_omitted_release_is_one_finding(rig, program, name):
    assert_each_omission_is_one_finding(rig, program, name)


@on_current
def test_the_newer_verbs_are_clean(rig):
    assert_all_released(rig, "newer_verbs")


@on_current
@pytest.mark.parametrize("name", makings_of("newer_verbs"))
def test_one_omitted_release_of_a_newer_verb_is_one_finding(rig, name):
    assert_each_omission_is_one_finding(rig, "newer_verbs", name)


@on_both
@pytest.mark.parametrize(
    "program, omission, refused",
    [("nccl", "qp#1", ["cq", "pd"]), ("ucx", "flush_key#1", ["pd"]),
     ("ucx", "rmp#1", ["rmp_ring", "doorbells", "pd"]), ("libfabric", "ah#1", ["pd"])],
)
def test_the_mock_refuses_to_destroy_what_is_held(rig, program, omission, refused):
    assert [line.split()[1] for line in rig.output(program, omission) if line.startswith("refused")] == refused


def assert_mistake(rig, program, rule, resource):
    result = rig.run(program)
    assert result.summary == [(rule, resource, program, 1)], result.text
    assert_marked_lines(result.findings[0], source_of(program))
    rig.run(program, "fixed").assert_clean()
    return result


@on_both
@pytest.mark.parametrize(
    "program, rule, resource",
    [("dead_key", "bad-sge", "mr"), ("overflow_beside_direct", "sq-overflow", "qp"),
     ("in_flight_beside_direct", "released-in-flight", "mr")],
)
def test_a_direct_verb_leaves_other_objects_checked(rig, program, rule, resource):
    assert_mistake(rig, program, rule, resource)


@on_both
@pytest.mark.parametrize("program, words", [("dead_key", "lkeys"), ("in_flight_beside_direct", "direct verbs")])
def test_a_direct_verb_spares_its_own_objects_and_the_report_says_so(rig, program, words):
    result = rig.run(program, "direct")
    result.assert_clean()
    assert unchecked(result, words), result.text


@on_both
@pytest.mark.parametrize("program", ["out_of_order", "shared_extended_cq"])
def test_a_completion_ends_only_its_own_send(rig, program):
    result = assert_mistake(rig, program, "released-in-flight", "mr")
    assert result.report["observed"]["unchecked"] == []


@on_current
def test_reg_mr_ex_is_checked_for_stale_memory(rig):
    assert_mistake(rig, "stale_mr_ex", "stale-mr", "mr")


@on_current
def test_the_seventh_argument_reaches_the_kernel(rig):
    assert rig.output("seventh_argument") == ["0", "1", "12345678"]
    result = rig.run("seventh_argument")
    result.assert_clean()
    assert result.report["observed"]["created"] == 5


@on_both
@pytest.mark.parametrize("transport", ["rc_mlx5", "dc_mlx5"])
def test_real_ucx_opens_a_devx_interface_cleanly(rig, transport):
    result = rdmasan("run", "--", rig.prefix / "bin/ucx_info", "-d", "-t", transport,
                     env=rig.environment | {"UCX_MODULES": "^rdmacm", "UCX_IB_MLX5_DEVX": "yes"})
    assert f"Transport: {transport}" in result.text and "failed to open interface" not in result.text, result.text
    result.assert_clean()
    assert [line for line in unchecked(result, "direct verbs") if "lkey" not in line], result.text


def test_real_libfabric_opens_efa_cleanly(tmp_path):
    # Debian 12's libfabric gives up on EFA if it sees any other adapter.
    rig = Rig(Path("/usr"), PROGRAMS, make_sysfs(tmp_path / "sys", ["efa_0"]))
    result = rdmasan("run", "--", "fi_info", "-p", "efa", env=rig.environment | {"FI_PROVIDER": "efa"})
    assert "domain: efa_0-rdm" in result.text, result.text
    result.assert_clean()
