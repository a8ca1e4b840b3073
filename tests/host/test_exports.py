"""The shim's table of calls matches rdma-core's libraries, and a call from a newer library is named as unchecked."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from conda import conda_prefix, output_of
from guest import SOURCE, VERBS_LOAD, rdmasan

API = (SOURCE / "src/shim/abi/api.hpp").read_text()
UNWRAPPED = (SOURCE / "src/shim/abi/unwrapped_calls.hpp").read_text()
VERSIONS = dict(re.findall(r'^ +EXPORTED\((\w+), *"(.+?)"', API, re.M))
SLOTS = set(re.findall(r"^ +SLOT\((\w+),", API, re.M))
WITH_SEVEN_ARGUMENTS = set(re.findall(r"Api::(\w+)_\b", re.search(r"bool takes_seven_arguments.*?}", API, re.S)[0]))
REASONS = dict(re.findall(r'\{"(\w+)",\s+"(.+?)"\}', UNWRAPPED))
WORDS = set(re.findall(r'"(\w+)"', re.search(r"lifecycle_words =.*?;", UNWRAPPED, re.S)[0]))
HEADERS = ["infiniband/verbs.h", "infiniband/mlx5dv.h", "infiniband/efadv.h", "rdma/rdma_cma.h"]
STUBS = SOURCE / "tests/programs/newer_library"


@dataclass
class Declaration:
    is_inline: bool
    result: str
    parameters: list


@dataclass
class RdmaCore:
    exports: dict  # the default version of each public symbol
    declarations: dict


def declarations_in(include_options):
    Path("all.c").write_text("".join(f"#include <{header}>\n" for header in HEADERS))
    output_of("gcc", *include_options, "-fsyntax-only", "-aux-info", "declared", "all.c")
    line = r"^/\* \S+/(?:infiniband|rdma)/\S+ \*/ (extern|static) (.*?)(\w+) \((.*?)\);"
    return {name: Declaration(storage == "static", result, parameters.split(", "))
            for storage, result, name, parameters in re.findall(line, Path("declared").read_text(), re.M)}


@pytest.fixture(params=["debian", pytest.param("conda-forge", marks=pytest.mark.full)])
def rdma_core(request):
    names = ["libibverbs.so", "librdmacm.so", "libmlx5.so", "libefa.so"]
    if request.param == "debian":
        libraries, options = [output_of("gcc", f"-print-file-name={name}").strip() for name in names], []
    else:
        libraries, options = [conda_prefix() / "lib" / name for name in names], [f"-I{conda_prefix()}/include"]
    symbols = re.findall(r" T (\w+)@@(\S+)", output_of("nm", "--dynamic", "--defined-only", *libraries))
    return RdmaCore({name: version for name, version in symbols if "PRIVATE" not in version}, declarations_in(options))


def test_each_row_has_the_version_of_its_symbol(rdma_core):
    present = VERSIONS.keys() & rdma_core.exports.keys()
    assert {name: VERSIONS[name] for name in present} == {name: rdma_core.exports[name] for name in present}
    # A call that the library lacks must be newer than the library, or its name is misspelt.
    assert {name: VERSIONS[name] for name in VERSIONS.keys() - present
            if VERSIONS[name] in rdma_core.exports.values()} == {}


def test_each_hook_passes_on_all_the_arguments(rdma_core):
    declared = {name: rdma_core.declarations[name] for name in {*VERSIONS, *SLOTS} & rdma_core.declarations.keys()}
    assert len(declared) > 150
    long_calls = {name: len(call.parameters) for name, call in declared.items() if len(call.parameters) > 6}
    assert long_calls == dict.fromkeys(WITH_SEVEN_ARGUMENTS & declared.keys(), 7)
    # The hooks pass on only words, so nothing may be a float, a struct by value or a variable list.
    assert [name for name, call in declared.items() for value in [call.result, *call.parameters]
            if "*" not in value and re.search(r"\b(float|double|struct|union)\b|\.\.\.", value)] == []


def test_each_call_that_makes_or_releases_something_is_wrapped_or_has_a_reason(rdma_core):
    inline_verbs = {name for name, call in rdma_core.declarations.items() if call.is_inline and name[0] != "_"}
    named_so = {name for name in {*rdma_core.exports, *inline_verbs} if WORDS & set(name.split("_"))}
    giving_objects = {name for name, call in rdma_core.declarations.items()
                      if not call.is_inline and re.match(r"(struct|void) .*\*", call.result)}
    assert len(named_so) > 100 and len(giving_objects) > 50
    assert (named_so | giving_objects) - {*VERSIONS, *SLOTS, *REASONS} == set()
    assert REASONS.keys() & {*VERSIONS, *SLOTS} == set()


def build_client(*options, soname="libmlx5.so.1"):
    output_of("gcc", "-shared", "-fPIC", STUBS / "library.c", f"-Wl,--version-script={STUBS}/library.map",
              f"-Wl,-soname,{soname}", "-o", soname)
    output_of("gcc", "-O2", "-rdynamic", "-D_GNU_SOURCE",
              STUBS / "client.c", f'-DLIBRARY="{soname}"', *options, f"./{soname}",
              VERBS_LOAD.parent / "libibverbs.so.1", f"-Wl,-rpath,{Path.cwd()}:{VERBS_LOAD.parent}", "-o", "client")


def unknown_calls(result):
    lines = [line for line in result.report["observed"]["unchecked"] if "does not know" in line]
    return re.findall(r"\w+_\w+", " ".join(lines))


@pytest.mark.parametrize("checks", ["all", "lifecycle"])
def test_a_seventh_argument_arrives_however_the_call_is_bound(checks):
    build_client()
    result = rdmasan("run", f"--checks={checks}", "--", "./client")
    assert re.findall(r"^1 4096 3 4 5 (\d+)$", result.text, re.M) == ["70", "71", "72"], result.text
    assert sum(f["bytes"] for f in result.findings if f["resource"] == "mr") == 3 * 4096, result.text


def test_a_renamed_library_that_a_plugin_brings_is_found():
    build_client("-shared", "-fPIC", soname="libmlx5-0a1b2c3d.so.1")
    output_of("gcc", STUBS / "loader.c", "-o", "loader")
    result = rdmasan("run", "--", "./loader", "./client")
    assert len(re.findall(r"^1 4096 3 4 5 7\d$", result.text, re.M)) == 3, result.text
    assert sum(f["count"] for f in result.findings if f["resource"] == "mr") == 3, result.text


@pytest.mark.parametrize("options", [[], ["-fno-plt"]])
def test_an_unknown_call_that_is_imported_is_named(options):
    build_client("-DIMPORTS_NEW_CALLS", *options)
    assert unknown_calls(rdmasan("run", "--", "./client")) == ["mlx5dv_create_widget", "mlx5dv_widget_free"]


def test_an_unknown_call_that_is_looked_up_is_named():
    build_client()
    assert unknown_calls(rdmasan("run", "--", "./client", "mlx5dv_create_gadget")) == ["mlx5dv_create_gadget"]


def test_no_other_call_is_named():
    build_client()
    known, harmless, absent, own = "ibv_alloc_pd", "mlx5dv_query_widget", "ibv_create_nothing", "rdma_create_own_thing"
    result = rdmasan("run", "--", "./client", known, "mlx5dv_reserved_qpn_alloc", harmless, absent, own)
    assert result.report["observed"]["created"] > 0 and unknown_calls(result) == [], result.text
