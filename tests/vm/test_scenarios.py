"""Stock kernels give no finding, and the bugs that are put back give theirs."""

import os

import pytest
from guest import KERNELS, Cases, functions, rdmasan

PROTOCOLS = ["nvme", "iser", "nfs", "rds"]
QUICK = PROTOCOLS + [f"{name}-removal" for name in PROTOCOLS]
SLOW = ["nfs-umount", "nvme-resets", "nvme-reload"]
# These scenarios leave the guest as they found it, so that one boot can run them again and again.
REPEATABLE = [name for name in QUICK if name != "nfs-removal"] + [
    "nfs-refused", "srp", "nvme-storm", "nvme-port-removal", "nvme-srq",
]
RUNS = int(os.environ.get("RDMASAN_RUNS", 1))
PD_LEAK = [("leak", "pd", "rpcrdma", 1)]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", QUICK + [pytest.param(name, marks=pytest.mark.full) for name in SLOW])
def test_stock_kernel_is_clean(name, kernel):
    rdmasan("lab", "--kernel", kernel, "--scenario", name).assert_clean()


@pytest.mark.full
@pytest.mark.parametrize("kernel", KERNELS)
def test_stock_kernel_stays_clean_in_one_boot(kernel, tmp_path):
    cases = Cases(tmp_path, "repeats.sh", "--kernel", kernel, arguments=[str(RUNS), *REPEATABLE])
    for name in REPEATABLE:
        cases[name].assert_clean()


def test_leaked_pd_is_named_at_driver_unload_and_again_from_the_trace_and_the_console():
    live = rdmasan("lab", "--bug", "rpcrdma-pd", "--trace", "saved", "--console-log", "console")
    assert (live.status, live.summary) == (23, PD_LEAK), live.text
    leak = live.only(rule="leak")
    assert leak["devices"] == ["rxe0"] and leak["details"]["proof"] == "device-removed"
    assert "rpcrdma_ep_put" in functions(leak, "siblings_released")
    frame = next(frame for frame in leak["stacks"]["created"] if frame["function"] == "rpcrdma_xprt_connect")
    assert frame["file"] == "net/sunrpc/xprtrdma/verbs.c" and frame["line"] > 0

    replay = rdmasan("report", "saved")
    assert (replay.status, replay.report) == (23, live.report)

    for rule in ["log-restrack", "log-warning"]:
        assert live.only(rule=rule, severity="note")["caused_by"] == leak["id"]
    pasted = rdmasan("explain", "console")
    assert pasted.status == 23
    assert "look at rpcrdma" in pasted.only(rule="log-restrack", severity="error", owner=None)["hint"]


@pytest.mark.full
def test_leaked_pd_is_named_after_a_plain_umount():
    result = rdmasan("lab", "--bug", "rpcrdma-pd", "--scenario", "nfs-umount", "--settle", "6")
    assert (result.status, result.summary) == (23, PD_LEAK), result.text
    assert result.only(rule="leak")["details"]["proof"] == "no-connection-left"


def test_a_panic_is_a_finding_whatever_its_frames():
    result = rdmasan("lab", "--", "sh", "-c", "echo c > /proc/sysrq-trigger")
    assert result.status == 23
    crash = result.only(rule="log-crash", severity="error")
    assert "sysrq_handle_crash" in [frame["function"] for frame in crash["stacks"]["detected"]]
