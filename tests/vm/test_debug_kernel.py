"""The debug kernel, whose KASAN, lockdep and kmemleak judge independently of rdmasan. Its first use builds it."""

import re
import subprocess

import pytest
from guest import RDMASAN, REPEATABLE, SOURCE, Cases, rdmasan, shared_fixture

pytestmark = pytest.mark.full
BUGS = SOURCE / "share/lab/bugs"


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
    return next(((function, module) for function, module in frames if module not in ("", "vmlinux", None)), None)


def compare_with_kmemleak(folder, debug, scenarios, *arguments):
    """Returns the functions whose lost memory only kmemleak reports, those that only we report, and those of both."""
    cases = Cases(folder, "kmemleak.sh", *debug, "--append", "slub_debug=F", *arguments, arguments=scenarios)
    watch = cases["watch"]
    assert watch.report["complete"] and cases["kmemleak"].status == 0, watch.text
    theirs = {first_module_function(re.findall(r" (\w+)[.\w]*\+0x\S+(?: \[(\w+)\])?", record))
              for record in cases["kmemleak"].text.split("unreferenced object")[1:]}
    ours = {first_module_function((f["function"].split(".")[0], f["module"]) for f in stack if not f.get("inlined"))
            for finding in watch.report["findings"] if finding["rule"].endswith("-memory-leak")
            for role, stack in finding["stacks"].items() if role.endswith("allocated")}
    return theirs - ours, ours - theirs, ours & theirs


@pytest.mark.parametrize("scenarios", [[name for name in REPEATABLE if name != "rds"] + ["nfs-removal"],
                                       ["nvme-siw", "rtrs", "nfs-umount"]], ids=["debian", "debug-only"])
def test_kmemleak_agrees_on_the_stock_scenarios(debug, scenarios, tmp_path, monkeypatch):
    monkeypatch.setenv("RDMASAN_RESETS", "3")
    monkeypatch.setenv("RDMASAN_ROUNDS", "2")
    assert compare_with_kmemleak(tmp_path, debug, scenarios) == (set(), set(), set())


@pytest.mark.parametrize("bug", sorted(folder.name for folder in BUGS.iterdir()))
def test_kmemleak_agrees_on_a_bug(debug, bug, tmp_path, monkeypatch):
    monkeypatch.setenv("RDMASAN_RESETS", "3")
    scenario = re.search(r"^scenario: (.*)", (BUGS / bug / "bug.txt").read_text(), re.M)[1]
    assert compare_with_kmemleak(tmp_path, debug, [scenario], "--bug", bug) == (set(), set(), set())
