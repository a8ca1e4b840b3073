"""What a real kernel prints is understood, during a session and afterwards."""

from guest import rdmasan


def test_warnings_stand_beside_their_leak_and_read_the_same_from_the_console():
    live = rdmasan("lab", "--bug", "rpcrdma-pd", "--console-log", "console", "--trace", "saved")
    assert (live.status, live.summary) == (23, [("leak", "pd", "rpcrdma", 1)]), live.text
    leak = live.only(rule="leak")
    for rule in ["log-restrack", "log-warning"]:
        assert live.only(rule=rule, severity="note")["caused_by"] == leak["id"]
    assert rdmasan("report", "saved").report == live.report

    pasted = rdmasan("explain", "console")
    assert pasted.status == 23
    assert "look at rpcrdma" in pasted.only(rule="log-restrack", severity="error", owner=None)["hint"]


def test_a_panic_is_a_finding_whatever_its_frames():
    result = rdmasan("lab", "--", "sh", "-c", "echo c > /proc/sysrq-trigger")
    assert result.status == 23
    crash = result.only(rule="log-crash", severity="error")
    assert "sysrq_handle_crash" in [frame["function"] for frame in crash["stacks"]["detected"]]
