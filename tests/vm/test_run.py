"""`run` on Soft-RoCE: small programs with their fixed twins, and the ways in which processes start and end."""

import re
import subprocess

import pytest
from guest import PROGRAMS, RDMASAN, SOURCE, Cases, assert_marked_lines, rdmasan, shared_fixture

SOURCES = {path.stem: path for path in sorted((SOURCE / "tests/programs/cases").glob("*.c"))}
LOSERS = [name for name, path in SOURCES.items() if "// data: lost" in path.read_text()]


def expectations(name):
    return [tuple(line.split()) for line in re.findall(r"^// expect: (.*)", SOURCES[name].read_text(), re.M)]


def ending(name):
    if expectations(name)[0][1] == "growth":
        return "growth"
    return "hang" if "// ending: hang" in SOURCES[name].read_text() else "exit"


@shared_fixture
def programs(tmp_path_factory):
    entries = [f"{name}:{ending(name)}" for name in SOURCES] + [f"{name}:plain" for name in LOSERS]
    return Cases(tmp_path_factory.mktemp("programs"), "programs.sh", arguments=[PROGRAMS, *entries])


@shared_fixture
def processes(tmp_path_factory):
    return Cases(tmp_path_factory.mktemp("processes"), "processes.sh", arguments=[PROGRAMS])


@pytest.mark.parametrize("name", SOURCES)
def test_bug_gets_its_rule_and_line(programs, name):
    result, expected = programs[name], expectations(name)
    severity, rule, resource = expected[0]
    finding = result.only(severity=severity, rule=rule, resource=resource)
    assert finding["owner"] == name
    assert_marked_lines(finding, SOURCES[name])
    # A program that grows until it is stopped also leaks everything at exit, which is not what it tests.
    judged = [f for f in result.findings if rule != "growth" or f["rule"] != "leak"]
    found = {(f["severity"], f["rule"], f["resource"]) for f in judged}
    assert found == {entry for entry in expected if entry[0] != "note"}, result.text
    for severity_, rule_, resource_ in expected[1:]:
        result.only(severity=severity_, rule=rule_, resource=resource_)
    if severity == "error":
        assert result.status == 23


@pytest.mark.parametrize("name", SOURCES)
def test_fixed_twin_is_silent(programs, name):
    result = programs[f"{name}-fixed"]
    result.assert_clean()
    # Some of the programs make a call fail on purpose.
    assert {f["rule"] for f in result.report["findings"]} <= {"failed-call"}, result.text
    assert "so far" not in result.text, result.text


@pytest.mark.parametrize("name", LOSERS)
def test_bug_loses_data_and_its_twin_does_not_with_or_without_rdmasan(programs, name):
    for suffix, outcome in ("", "lost"), ("-plain", "lost"), ("-fixed", "intact"):
        assert set(re.findall(r"^data (\w+)$", programs[name + suffix].text, re.M)) == {outcome}, suffix


@pytest.mark.parametrize("lookup", ["dlvsym", "dlsym"])
def test_late_binding_leaks_exactly_its_one_mr(processes, lookup):
    result = processes[lookup]
    assert (result.status, result.summary) == (23, [("leak", "mr", "binds_late", 1)]), result.text
    assert result.findings[0]["bytes"] == 2000
    assert_marked_lines(result.findings[0], SOURCE / "tests/programs/special/binds_late.c")


@pytest.mark.parametrize("case", ["return", "_exit", "grandchild"])
def test_closed_local_plugin_keeps_its_names_and_lines(processes, case):
    result = processes[case]
    assert (result.status, result.summary) == (0, [("leak", "cq", "libplugin.so", 1)]), result.text
    frames = result.findings[0]["stacks"]["created"]
    assert frames[1]["inlined"] and "make_queue" in frames[1]["function"]
    assert frames[2]["function"] == "transport::set_up(int)"
    assert_marked_lines(result.findings[0], SOURCE / "tests/programs/special/plugin.cpp")


@pytest.mark.parametrize(
    "case, status, verdict",
    [
        ("fail", 7, "incomplete"),
        ("exec", 0, "clean"),
        ("kill", 137, "incomplete"),
        ("killed_grandchild", 24, "incomplete"),
        ("static", 24, "not-observed"),
        ("deepbind", 24, "not-observed"),
        ("no_dumps", 24, "incomplete"),
        ("asan_fixed", 0, "clean"),
    ],
)
def test_other_endings_blame_nobody(processes, case, status, verdict):
    result = processes[case]
    assert (result.status, result.report["verdict"], result.findings) == (status, verdict, []), result.text


@pytest.mark.parametrize("clients", [1, 3])
def test_listener_that_stays_until_exit_is_no_error(processes, clients):
    result = processes[f"serves_{clients}"]
    assert (result.status, [entry[:2] for entry in result.summary]) == (
        0, [("leak", "cm_id"), ("leak", "event_channel")]), result.text
    assert "before exit" in result.only(resource="cm_id")["hint"]


def test_what_each_connection_leaves_is_one(processes):
    errors = [f for f in processes["serves_forgets"].findings if f["severity"] == "error"]
    assert [(f["resource"], f["count"]) for f in errors] == [("mr", 3)], processes["serves_forgets"].text
    assert_marked_lines(errors[0], SOURCE / "tests/programs/special/serves.c")


def test_blocked_disconnect_is_about_the_peer(processes):
    assert "waits until the peer" in processes["silent_peer"].only(rule="stuck-teardown")["hint"]


def test_abort_on_error_ends_a_hang(processes):
    result = processes["aborted_hang"]
    assert (result.status, result.report["command"]["signal"]) == (23, 6), result.text


def test_lifecycle_checks_see_a_second_destroy_without_the_heap(processes):
    assert [entry[0] for entry in processes["lifecycle_twice"].summary] == ["use-after-destroy"]


def test_bad_sge_causes_its_failed_completion(programs):
    result = programs["dead_lkey"]
    assert result.only(rule="failed-completion")["caused_by"] == result.only(rule="bad-sge")["id"]


def test_it_sees_through_an_asan_build(processes):
    assert [entry[:2] for entry in processes["asan"].summary] == [("destroy-busy", "pd"), ("leak", "mr")]


def test_program_without_rdma_has_no_verdict():
    result = rdmasan("run", "--", "true")
    assert result.status == 24 and "made no RDMA resource" in result.text
    assert rdmasan("run", "--allow-no-rdma", "--", "true").status == 0
    assert rdmasan("run", "--", "no-such-program").status == 127
    assert rdmasan("run", "--timeout", "0.2", "--", "sleep", "99").status == 124


def test_stdin_stdout_signals_and_status_pass_through():
    script = 'trap "exit 5" USR1; read -r line; echo "$line" "$@"; while :; do sleep 0.05; done'
    command = [RDMASAN, "run", "--", "sh", "-c", script, "sh", "[a,b]", "--trace"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"hello\n")
        assert process.stdout.readline() == b"hello [a,b] --trace\n"
        process.send_signal(10)
        assert (process.wait(60), process.stdout.read()) == (5, b"")


def test_shim_needs_only_libc_and_exports_only_hooks():
    shim = RDMASAN.parent / "lib/rdmasan/librdmasan-preload.so"
    dynamic = subprocess.check_output(["readelf", "--dynamic", "--dyn-syms", "--wide", shim], text=True)
    assert re.findall(r"NEEDED.*\[(.*)\]", dynamic) == ["libc.so.6", "ld-linux-x86-64.so.2"]
    assert "ibv_create_cq@@IBVERBS_1.1" in dynamic and not re.search(r" (_Z|rdmasan_)", dynamic)
