"""An RDMA core that was built out of tree: Debian's own, with structures that differ from those in vmlinux."""

import shutil
import subprocess

import pytest
from guest import RDMASAN, SCRIPTS, SOURCE, TIMEOUT, Cases, functions, rdmasan, shared_fixture

pytestmark = pytest.mark.full
VENDOR = SOURCE / "tests/vm/vendor"
CORE = ["ib_core.ko", "ib_cm.ko", "rdma_cm.ko", "ib_uverbs.ko"]
SCENARIOS = ["nvme", "iser", "nfs", "rds", "srp", "nvme-removal", "iser-removal", "nvme-storm", "nvme-srq"]
FALLBACK = "so kprobes and debug information stand in"


def run(*command):
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, timeout=TIMEOUT)


def add_btf(module, base):
    btf = module.with_suffix(".btf")
    run("pahole", "--btf_base", base, f"--btf_encode_detached={btf}", module)
    run("objcopy", "--strip-debug", f"--add-section=.BTF={btf}", module)


def change_build_id(module):
    note = module.with_suffix(".note")
    run("objcopy", f"--dump-section=.note.gnu.build-id={note}", module)
    note.write_bytes(note.read_bytes()[:-8] + bytes(8))
    run("objcopy", f"--update-section=.note.gnu.build-id={note}", module)


@shared_fixture
def stacks(tmp_path_factory):
    """A folder of modules for each way in which the core can be described."""
    top = tmp_path_factory.mktemp("vendor")
    (top / "same").mkdir()
    copy = "cp /sys/kernel/btf/vmlinux . && find /lib/modules/ -type f -name '*.ko' -exec cp -t same {} +"
    subprocess.run([RDMASAN, "lab", "--bug", VENDOR, "--", "sh", "-c", copy], cwd=top, check=True, timeout=TIMEOUT)
    changes = {"btf": lambda module: add_btf(module, top / "vmlinux"), "other": change_build_id,
               "stripped": lambda module: run("objcopy", "--strip-debug", module)}
    for name, change in changes.items():
        shutil.copytree(top / "same", top / name)
        for module in CORE:
            change(top / name / module)
    return top


def modules(folder):
    return [f"--module={module}" for module in sorted(folder.glob("*.ko"))]


described = pytest.mark.parametrize("stack", ["btf", "same"], ids=["by-btf", "by-dwarf"])


@described
def test_leaked_pd_is_named(stacks, stack):
    result = rdmasan("lab", *modules(stacks / stack), "--append", "rpcrdma.leak_pd=1", "--scenario", "nfs-removal")
    assert (result.status, result.summary) == (23, [("leak", "pd", "rpcrdma", 1)]), result.text
    assert result.report["complete"] and (FALLBACK in result.text) == (stack == "same"), result.text
    leak = result.only(rule="leak")
    assert leak["devices"] == ["rxe0"] and "rpcrdma_xprt_connect" in functions(leak)
    assert "rpcrdma_ep_destroy" in functions(leak, "siblings_released")


@described
def test_stock_scenarios_are_clean(stacks, stack):
    watch = ["rdmasan", "watch", "--", "bash", SCRIPTS / "repeats.sh", "1", *SCENARIOS, "nfs-removal"]
    result = rdmasan("lab", *modules(stacks / stack), "--timeout", "1500", "--", *watch)
    result.assert_clean()
    assert any(queue["sends"]["completed"] > 10 for queue in result.report["queues"]), result.text


@described
def test_status_reads_the_shifted_structures(stacks, stack):
    result = rdmasan("lab", *modules(stacks / stack), "--", "rdmasan", "status")
    rows = [" ".join(line.split()) for line in result.text.splitlines()]
    assert result.status == 0 and {"rxe0, driven by rdma_rxe:", "ib_core - - 1 1 - 1 - -"} <= set(rows), result.text


def test_a_core_that_nothing_describes_is_refused(stacks, tmp_path):
    cases = Cases(tmp_path, "undescribed.sh", *modules(stacks / "stripped"), arguments=[stacks])
    for name, status in [("refused", 125), ("other_build", 125), ("status", 24), ("doctor", 0)]:
        result = cases[name]
        assert result.status == status and "OFED" in result.text and "debuginfo package" in result.text, result.text
    cases["same_build"].assert_clean()
    assert int(cases["left_by_killed"].text) > 0 and int(cases["left"].text) == 0


def test_a_skipped_kprobe_is_not_taken_for_clean(stacks):
    # The module is built against the stock headers, so its symbol versions are not the vendor's.
    result = rdmasan("lab", *modules(stacks / "same"), "--bug", SOURCE / "tests/vm/nesting", "--",
                     "rdmasan", "watch", "--", "modprobe", "--force-modversion", "nesting")
    assert (result.status, result.report["observed"]["lost_events"]) == (24, 1), result.text
    assert "the kernel skipped a probe" in result.text
