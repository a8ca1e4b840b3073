"""UCX, libfabric and Open MPI deliver the same data under `run` as without it.

These libraries cache memory registrations, and patch libc to learn when memory is freed. If the shim gets in the way
of the patches, the libraries send stale pages and report no error.
"""

import os
import re
from pathlib import Path

import pytest
from conda import conda_prefix, output_of
from guest import SOURCE, Cases, shared_fixture

SOURCES = SOURCE / "tests/programs/transparency"
WORKLOADS = {
    "debian": ["ucp", "fabric", "mpi-ucx"],
    # Debian's Open MPI opens its memory patcher and libfabric as plugins, but conda-forge's is linked to them, which
    # puts them after libc in the search order. The last three workloads test that order.
    "conda_forge": ["ucp", "fabric", "mpi-ucx", "mpi-ucx-opal", "mpi-uct", "mpi-ofi"],
}
# The test asks for its fixture by name as it runs, so conftest.py cannot see which tests share a guest.
MARKS = {
    "debian": [pytest.mark.xdist_group("debian")],
    "conda_forge": [pytest.mark.xdist_group("conda_forge"), pytest.mark.full],
}
CASES = [
    pytest.param(build, workload, marks=MARKS[build])
    for build, workloads in WORKLOADS.items() for workload in workloads
]
ROUNDS = [str(number) for number in range(1, 12)]
# These rounds use one address each: with free, MAP_FIXED, shmdt and a heap that shrinks.
AT_ONE_ADDRESS = [slice(0, 5), slice(5, 7), slice(7, 9), slice(9, 11)]
# A block is 1 MiB, and no RoCE packet carries more than 4 KiB.
PACKETS_PER_BLOCK = 256


def compile_programs(prefix, folder):
    def gcc(source, target, *flags):
        output_of("gcc", "-g", "-O1", f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib",
                  SOURCES / source, "-o", folder / target, *flags)

    # Each program links to one library only, because a memory patcher that is linked directly comes before libc.
    gcc("ucp_churn.c", "ucp_churn", "-lucp")
    gcc("courier.c", "libcourier.so", "-shared", "-fPIC", "-lfabric")
    gcc("fabric_churn.c", "fabric_churn", folder / "libcourier.so")
    search = {**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    gcc("mpi_churn.c", "mpi_churn", *output_of("pkg-config", "--cflags", "--libs", "ompi-c", env=search).split())


def run_workloads(build, prefix, tmp_path_factory, *others):
    folder = tmp_path_factory.mktemp(build)
    compile_programs(prefix, folder)
    return Cases(folder, "transparency.sh", arguments=[prefix / "bin/mpirun", *WORKLOADS[build], *others])


@shared_fixture
def debian(tmp_path_factory):
    return run_workloads("debian", Path("/usr"), tmp_path_factory)


@shared_fixture
def conda_forge(tmp_path_factory):
    return run_workloads("conda_forge", conda_prefix(), tmp_path_factory, "mpi-ofi-trim", "mpi-uct-trim")


def printed(result, label):
    return re.findall(rf"^{label}: (.*)$", result.text, re.M)


def processes_of(cases, workload, mode):
    """Checks that the run could have shown stale pages, and returns the result of each of its processes."""
    name = f"{workload}-{mode}"
    assert cases[name].status == 0, cases[name].text
    results = [cases[f"{name}-{rank}"] for rank in range(2 if workload.startswith("mpi") else 1)]
    for result in results:
        addresses = printed(result, "address")
        assert len(addresses) == len(ROUNDS) and all(len(set(addresses[part])) == 1 for part in AT_ONE_ADDRESS)
    packets = int((cases.folder / f"{name}.packets").read_text())
    assert packets >= len(results) * len(ROUNDS) * PACKETS_PER_BLOCK, "the blocks did not go through rxe0"
    return results


@pytest.mark.parametrize("checks", ["all", "lifecycle"])
@pytest.mark.parametrize("build, workload", CASES)
def test_the_same_data_arrives(request, build, workload, checks):
    cases = request.getfixturevalue(build)
    for plain, watched in zip(processes_of(cases, workload, "plain"), processes_of(cases, workload, checks)):
        assert (plain.status, printed(plain, "received")) == (0, ROUNDS), plain.text
        assert printed(watched, "received") == printed(plain, "received"), watched.text
        if workload == "fabric":
            assert [len(set(printed(result, "key"))) for result in (plain, watched)] == [len(ROUNDS)] * 2
        assert watched.summary == [], watched.text
        watched.assert_clean()


@pytest.mark.full
@pytest.mark.parametrize("transport", ["ofi", "uct"])
def test_open_mpi_beside_ucx_sends_stale_pages_after_the_heap_has_shrunk(conda_forge, transport):
    """This is a true bug, which docs/data-loss.md describes."""
    result = conda_forge[f"mpi-{transport}-trim-together"]
    assert "10 11" in printed(result, "received"), result.text
    assert {entry[:2] for entry in result.summary} == {("stale-mr", "mr")}, result.text
