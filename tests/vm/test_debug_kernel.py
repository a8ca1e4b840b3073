"""The debug kernel, whose KASAN, lockdep and kmemleak judge independently of rdmasan. Its first use builds it."""

import re
import shutil
import subprocess

import pytest
from guest import RDMASAN, REPEATABLE, SOURCE, Cases, rdmasan, shared_fixture

pytestmark = pytest.mark.full
BUGS = SOURCE / "share/lab/bugs"
# A boot takes minutes, so bugs in different modules share one. A bug that hangs comes last.
LOST_MEMORY = {
    "isert-reinit srp-drain nvmet-slow-release rdmavt-cq rpcrdma-pd": {},
    "iser-drain isert-removal nvmet-rsp-leak rds-undrained": {},
    "nvmet-qp-leak rpcrdma-reject": {},
    "isert-release": {},
    "rxe-invalidate": {},
    "rxe-no-completion": {},
}


@shared_fixture
def debug():
    subprocess.run([RDMASAN, "lab", "--kernel", "debug", "--", "true"], stdin=subprocess.DEVNULL, check=True)
    return ["--kernel", "debug"]


@pytest.mark.parametrize("name", ["nvme-siw", "rtrs"])
def test_what_debian_leaves_out_is_clean(debug, name):
    rdmasan("lab", *debug, "--scenario", name).assert_clean()


@pytest.mark.parametrize("bug, scenario, function", [("rdmavt-cq", "rdmavt", "rvt_create_cq"),
                                                     ("isert-reinit", "iser", "rdma_rw_ctx_init")])
def test_kmemleak_confirms_our_finding(debug, bug, scenario, function):
    # This runs without `watch`, whose maps would hold pointers to the lost blocks. So would the slab allocator's
    # per-CPU arrays, which slub_debug turns off.
    script = f"bash $RDMASAN_LAB/scenarios/{scenario}.sh && source $RDMASAN_LAB/lib/common.sh && kmemleak_report"
    for control in [[], ["--control"]]:
        result = rdmasan("lab", *debug, "--append", "slub_debug=F", "--bug", bug, *control, "--", "bash", "-c", script)
        assert (f" {function}+" in result.text) == (not control), result.text


def first_module_function(frames):
    return next((function for function, module in frames if module not in ("", "vmlinux", None)), "vmlinux")


def compare_with_kmemleak(folder, debug, scenarios, *arguments):
    """Returns who reports lost memory, by the innermost function of a module that allocated it."""
    cases = Cases(folder, "kmemleak.sh", *debug, "--append", "slub_debug=F", *arguments, arguments=scenarios)
    watch = cases["watch"]
    assert watch.report["complete"] and cases["kmemleak"].status == 0, watch.text
    theirs = {first_module_function(re.findall(r" (\w+)[.\w]*\+0x\S+(?: \[(\w+)\])?", record))
              for record in cases["kmemleak"].text.split("unreferenced object")[1:]}
    ours = {first_module_function((f["function"].split(".")[0], f["module"]) for f in stack if not f.get("inlined"))
            for finding in watch.report["findings"] if finding["rule"].endswith("-memory-leak")
            for role, stack in finding["stacks"].items() if role.endswith("allocated")}
    return {function: "kmemleak" if function not in ours else "both" if function in theirs else "rdmasan"
            for function in theirs | ours}


@pytest.mark.parametrize("scenarios", [[name for name in REPEATABLE if name != "rds"] + ["nfs-removal"],
                                       ["nvme-siw", "rtrs", "nfs-umount"]], ids=["debian", "debug-only"])
def test_kmemleak_agrees_on_the_stock_scenarios(debug, scenarios, tmp_path, monkeypatch):
    monkeypatch.setenv("RDMASAN_RESETS", "3")
    monkeypatch.setenv("RDMASAN_ROUNDS", "2")
    assert compare_with_kmemleak(tmp_path, debug, scenarios) == {}


def combined(bugs, folder):
    """Writes one bug that has the edits of them all, and returns their scenarios."""
    texts = [(BUGS / bug / "bug.txt").read_text() for bug in bugs]
    for bug in bugs:
        shutil.copytree(BUGS / bug, folder, dirs_exist_ok=True)
    later = [re.sub(r"^(summary|upstream-fix|kernel|scenario):.*", "", text, flags=re.M) for text in texts[1:]]
    (folder / "bug.txt").write_text("".join([texts[0], *later]))
    # Unloading rds_rdma while it is connected crashes this kernel, so its device is removed first.
    return [re.sub("^rds$", "rds-removal", re.search(r"^scenario: (.*)", text, re.M)[1]) for text in texts]


def test_every_bug_is_compared_with_kmemleak():
    put_back = [file.parent.name for file in BUGS.glob("*/bug.txt") if "summary: Stock" not in file.read_text()]
    assert sorted(" ".join(LOST_MEMORY).split()) == sorted(put_back)


@pytest.mark.parametrize("bugs", LOST_MEMORY)
def test_kmemleak_agrees_on_the_bugs(debug, bugs, tmp_path, monkeypatch):
    monkeypatch.setenv("RDMASAN_RESETS", "3")
    scenarios = combined(bugs.split(), tmp_path / "bugs")
    assert compare_with_kmemleak(tmp_path, debug, scenarios, "--bug", tmp_path / "bugs") == LOST_MEMORY[bugs]
