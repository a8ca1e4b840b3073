"""Every report format is read back by a real parser, and the HTML by a real browser."""

import json
import os
import pty
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from guest import FIXTURES, RDMASAN, VERBS_LOAD, rdmasan, shared_fixture
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

HOSTILE = b"</script><img src=x>]]>&\"'{0}[a](b)\x1b[2J\x01\xc2\x9b\xff"
HARMLESS = "</script><img src=x>]]>&\"'{0}[a](b)\\x1b[2J\\x01\\xc2\\x9b\\xff"


@shared_fixture
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = ["headless", "disable-gpu", "disable-quic", "disable-background-networking", "disable-component-update",
             "disable-sync", "disable-dev-shm-usage", "window-size=1140,900"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument("--" + flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


def show(browser, page="page.html"):
    browser.get(Path(page).resolve().as_uri())
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    browser.save_screenshot("page.png")


def find(browser, selector):
    return browser.find_elements(By.CSS_SELECTOR, selector)


def first_chart(browser, owner):
    """Returns the owner's object counts in the page's first chart, and the labels of that chart's marks."""
    return browser.execute_script(
        """const chart = Chart.getChart(document.querySelector("canvas"));
        return [chart.data.datasets.find(set => set.label === arguments[0]).data.map(point => point.y),
                chart.config.options.plugins.marks.marks.map(mark => mark.text)]""", owner)


def test_a_backlog_is_a_hill(browser):
    rdmasan("report", "--report", "page.html", FIXTURES / "backlog.trace")
    show(browser)
    counts, marks = first_chart(browser, "nvmet_rdma")
    assert max(counts) > 30 and counts[-1] == 0
    assert marks[0] == "#1 release-backlog" and "rxe0 removed" in marks
    assert "this is no leak" in find(browser, "h3")[0].text


def test_a_leak_is_a_staircase_with_stacks_and_tables(browser):
    rdmasan("report", "--report", "page.html", FIXTURES / "qp-leak.trace")
    show(browser)
    counts, marks = first_chart(browser, "nvmet_rdma")
    assert counts[-1] == max(counts) == 78 and len(set(counts)) > 25 and marks[0] == "#1 leak"

    frames = find(browser, ".frames")[0]
    assert not browser.execute_script("return arguments[0].checkVisibility()", frames)
    find(browser, ".stack summary")[0].click()
    assert browser.execute_script("return arguments[0].checkVisibility()", frames)
    assert "nvmet_rdma_queue_connect" in frames.text

    find(browser, "#alive input")[0].send_keys("RXE0 nvmet_rdma_create_queue_ib")
    assert find(browser, "#alive .status")[0].text == "78 of 81 rows"
    assert "nvme_rdma destroyed" in find(browser, "#queues")[0].text


def test_page_stays_small_for_a_million_events(browser):
    subprocess.run([RDMASAN.parent / "bench/make_trace", "large.trace", "1000000", "100000"], check=True)
    rdmasan("report", "--report", "page.html", "large.trace")
    show(browser)
    assert Path("page.html").stat().st_size < 2 << 20 and len(find(browser, "*")) < 5000
    assert find(browser, "#alive .status")[0].text == "10000 of 10000 rows"


def test_junit_fails_as_the_exit_code_does():
    def outcomes(*arguments):
        status = rdmasan("report", "--report", "junit.xml", *arguments).status
        suite = ElementTree.parse("junit.xml").find("testsuite")
        counts = [len(suite.findall(f"testcase/{tag}")) for tag in ("failure", "error", "skipped")]
        assert counts == [int(suite.get(name)) for name in ("failures", "errors", "skipped")]
        return status, *counts

    trace = FIXTURES / "backlog.trace"
    Path("cut.trace").write_bytes(trace.read_bytes()[:20])
    assert outcomes(trace) == (0, 0, 0, 0)
    assert outcomes(trace, "--fail-on", "warning") == (23, 1, 0, 0)
    Path("report.json").rename("old.json")
    assert outcomes(trace, "--fail-on", "warning", "--baseline", "old.json") == (0, 0, 0, 1)
    assert outcomes("cut.trace") == (24, 0, 1, 0)


def test_sarif_points_at_the_owners_line():
    rdmasan("report", "--report", "out.sarif", FIXTURES / "qp-leak.trace")
    log = json.loads(Path("out.sarif").read_text())
    run = log["runs"][0]
    result = run["results"][0]
    assert (log["version"], result["ruleId"], result["level"]) == ("2.1.0", "leak", "error")
    assert {r["ruleId"] for r in run["results"]} <= {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "drivers/nvme/target/rdma.c" and place["region"]["startLine"] > 0


def test_generated_suppressions_silence_the_same_run():
    assert rdmasan("report", "--gen-suppressions", "known.supp", FIXTURES / "qp-leak.trace").status == 23
    again = rdmasan("report", "--suppressions", "known.supp", FIXTURES / "qp-leak.trace")
    assert again.status == 0 and all(finding["suppressed"] for finding in again.findings)
    assert rdmasan("report", "--suppressions", "known.supp", FIXTURES / "format-1.trace").status == 23


def test_hostile_names_stay_text_in_every_format(browser):
    """The function, the source file and the process all have names with markup and control characters."""
    name = "x" * len(HOSTILE)
    Path("leak.c").write_text(f"""#include <infiniband/verbs.h>
        #line 1 "{name}.c"
        void {name}(struct ibv_context* context) {{ ibv_alloc_pd(context); ibv_close_device(context); }}
        int main(void) {{ {name}(ibv_open_device(*ibv_get_device_list(0))); }}""")
    fake = VERBS_LOAD.parent
    subprocess.run(["gcc", "-g", "leak.c", f"-L{fake}", f"-Wl,-rpath,{fake}", "-libverbs"], check=True)
    program = Path(os.fsdecode(HOSTILE.replace(b"/", b"")))
    program.write_bytes(Path("a.out").read_bytes().replace(name.encode(), HOSTILE))
    program.chmod(0o755)

    files = ["out.txt", "out.xml", "out.sarif", "page.html"]
    reports = [f"--report={file}" for file in files]
    result = rdmasan("run", *reports, "--gen-suppressions=out.supp", "--", f"./{program}")
    frame = result.only(rule="leak")["stacks"]["created"][1]
    assert frame["function"] == HOSTILE.decode(errors="replace") and frame["file"].endswith("\ufffd.c")
    for text in [result.text, *(Path(file).read_text() for file in files + ["report.json", "out.supp"])]:
        assert not set(text) & set("\x1b\x01\x9b")
    assert HARMLESS in Path("out.txt").read_text()
    assert HARMLESS in ElementTree.parse("out.xml").find(".//failure").text
    sarif = json.loads(Path("out.sarif").read_text())["runs"][0]["results"][0]
    assert sarif["locations"][0]["logicalLocations"][0]["name"] == HARMLESS
    assert "{{0}}\\[a\\](b)" in sarif["message"]["text"]
    assert "%3Cimg%20src" in sarif["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    show(browser)
    assert find(browser, "img") == [] and find(browser, ".stack code")[0].text == HARMLESS
    assert rdmasan("run", "--suppressions=out.supp", "--", f"./{program}").status == 0


@pytest.mark.parametrize("no_color, coloured", [("", True), ("1", False)])
def test_colour_on_a_terminal(no_color, coloured):
    ours, theirs = pty.openpty()
    with subprocess.Popen([RDMASAN, "report", "--report", "-", "--report", "out.txt", FIXTURES / "format-1.trace"],
                          stdout=theirs, env={"TERM": "xterm", "NO_COLOR": no_color}):
        assert os.read(ours, 100000).startswith(b"\x1b[1;31merror" if coloured else b"error")
    assert "\x1b" not in Path("out.txt").read_text()


@pytest.mark.parametrize(
    "option",
    ["--report=none/out.html", "--report=junit:.", "--gen-suppressions=none/out", "--trace=none/out",
     "--suppressions=none", "--baseline=/etc/passwd", "--metrics=0.0.0.0", "--metrics=80s"],
)
def test_bad_option_is_refused_before_the_workload(option):
    result = rdmasan("run", option, "--", "touch", "started")
    assert result.status in (2, 125) and "remedy:" in result.text and not Path("started").exists()
