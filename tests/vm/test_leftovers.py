"""All that a module can leave behind, one mistake at a time, on the oldest and the newest kernel."""

import re
from pathlib import Path

import pytest
from guest import SOURCE, Cases, functions, rdmasan, shared_fixture

full = pytest.mark.full
MODULE = SOURCE / "tests/vm/leftovers"
KERNELS = ["debian-6.1", "debian-7.3"]

# For each mistake: the severity, rule and resource of its finding, its count and its bytes.
FINDINGS = {
    "kmalloc": ("error module-memory-leak memory", 1, 344),
    "cache": ("error module-memory-leak memory", 1, 192),
    "vmalloc": ("error module-memory-leak memory", 1, 12288),
    "kvmalloc": ("error module-memory-leak memory", 1, 500),
    "tree": ("error module-memory-leak memory", 1, 32),
    "session": ("warning module-memory-leak memory", 4, 4 * 72),
    "receives": ("error undrained-qp qp", 1, 64 * 128),
    "flushes": ("warning undrained-qp qp", 1, None),
    "agent": ("error left-registered mad_agent", 1, None),
    "ib_cm_id": ("error left-registered ib_cm_id", 1, None),
    "ib_listener": ("error left-registered ib_cm_id", 1, None),
    "gid": ("error reference-leak gid", 1, None),
    "device": ("error reference-leak device", 1, None),
    "post": ("error use-after-destroy qp", 1, None),
    "twice": ("error use-after-destroy pd", 1, None),
    "handler": ("error left-registered event_handler", 1, None),
    "client": ("error left-registered client", 1, None),
    "listener": ("error leak cm_id", 1, None),
}
TWINS = ["none", "pool", "all_flushes"]
QUICK = ["none", "kmalloc", "receives", "agent", "device"]
FURTHER = ["cache", "vmalloc", "kvmalloc", "tree", "pool", "session", "flushes", "all_flushes", "ib_cm_id",
           "ib_listener"]
# These mistakes corrupt the kernel, so each has a guest of its own. The command then runs into what was left.
FATAL = {
    "listener": "rdma link delete rxe0",
    "handler": "ip address add 192.0.2.9/24 dev lab0; sleep 2",
    "client": "rdma link delete rxe0",
    "post": "true",
    "twice": "true",
}


def assert_only_finding(result, mistake, page=4096):
    finding = result.only(caused_by=None, severity=FINDINGS[mistake][0].split()[0])
    kind, count, size = FINDINGS[mistake]
    size = max(size, page) if mistake == "vmalloc" else size  # it takes whole pages
    assert ("{severity} {rule} {resource}".format(**finding), finding["count"], finding["bytes"]) == (kind, count, size)
    assert finding["owner"] == "leftovers"
    source = (MODULE / "module/leftovers.c").read_text().splitlines()
    (line,) = [number for number, text in enumerate(source, 1) if re.search(rf"// <- .*\b{mistake}\b", text)]
    role = {"module-memory-leak": "allocated", "use-after-destroy": "detected"}.get(finding["rule"], "created")
    own = next(frame for frame in finding["stacks"][role] if Path(frame["file"] or "").name == "leftovers.c")
    assert own["line"] == line, result.text
    return finding


def assert_mistake(cases, mistake, page=4096):
    result = cases[mistake]
    if mistake in TWINS:
        result.assert_clean()
    else:
        assert len(result.findings) == 1 and result.report["complete"], result.text
        assert_only_finding(result, mistake, page)


def run(folder, kernel, mistakes):
    # Each watch attaches its probes while those of the last are detached, which can trip an emulator with two CPUs.
    return Cases(folder, "leftovers.sh", "--kernel", kernel, "--cpus", "1", "--bug", MODULE, arguments=mistakes)


@shared_fixture
def quick(tmp_path_factory):
    return run(tmp_path_factory.mktemp("leftovers"), KERNELS[0], QUICK)


@pytest.mark.parametrize("mistake", QUICK)
def test_mistake_gives_one_finding_at_its_line(quick, mistake):
    assert_mistake(quick, mistake)


def test_memory_that_another_module_took_over_is_a_note(quick):
    assert quick["none"].only(rule="module-memory-leak")["details"]["proof"] == "handed-over"


def test_blocked_removal_names_the_reference(quick):
    finding = quick["device"].only(rule="reference-leak")
    assert finding["details"]["proof"] == "removal-blocked" and "disable_device" in functions(finding, "detected")


@full
@pytest.mark.parametrize("kernel, mistakes", [(KERNELS[0], [*FURTHER, "gid"]),
                                              (KERNELS[1], [*FURTHER, *QUICK[:-1], "gid", "device"])], ids=KERNELS)
def test_further_mistakes_give_one_finding_each(tmp_path, kernel, mistakes):
    cases = run(tmp_path, kernel, mistakes)
    for mistake in mistakes:
        assert_mistake(cases, mistake)
    assert cases["tree"].findings[0]["details"]["held_bytes"] == 100


@pytest.mark.parametrize("mistake, kernel", [
    pytest.param(mistake, kernel, marks=[] if (mistake, kernel) == ("listener", KERNELS[0]) else full)
    for mistake in FATAL for kernel in KERNELS
])
def test_diagnosis_survives_the_crash_that_it_predicts(mistake, kernel):
    # On the newer kernel, a jump into an unloaded module is a panic at once.
    warned = "until grep -qs ^error live.txt; do sleep 0.2; done" if kernel == KERNELS[1] else "true"
    script = f"modprobe leftovers mistake={mistake} && rmmod leftovers && {warned} && {FATAL[mistake]}"
    watch = ["rdmasan", "watch", "--report", "live.txt", "--timeout", "60", "--detach-in-background"]
    result = rdmasan("lab", "--kernel", kernel, "--bug", MODULE, "--", *watch, "--", "sh", "-c", script)
    assert result.status == 23, result.text
    cause = assert_only_finding(result, mistake)
    if cause["rule"] != "use-after-destroy":  # such a use may or may not crash
        crash = next(finding for finding in result.findings if "unloaded_module" in finding["details"])
        assert (crash["caused_by"], crash["owner"]) == (cause["id"], "leftovers")
        assert "Call Trace:" in result.text
