"""Findings in Python programs name the script's file, line and function. They run on the fake verbs library."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from conda import conda_prefix
from guest import FIXTURES, PROGRAMS, SOURCE, VERBS_LOAD, functions, rdmasan

SCRIPTS = SOURCE / "tests/programs/python"
LEAKS, STRESS = SCRIPTS / "leaks.py", SCRIPTS / "stress.py"
DEBIAN = "/usr/bin/python3"
ENVIRONMENT = os.environ | {"PYTHONPATH": f"{PROGRAMS}:{SCRIPTS}", "PYTHONDONTWRITEBYTECODE": "1",
                            "FAKE_VERBS": str(VERBS_LOAD.parent / "libibverbs.so.1")}
both_bindings = pytest.mark.parametrize("module", ["binding", "extension"])


@pytest.fixture(params=["debian", pytest.param("conda-forge", marks=pytest.mark.full)])
def python(request):
    return DEBIAN if request.param == "debian" else conda_prefix(["python"]) / "bin/python"


def run(*command, options=(), **variables):
    return rdmasan("run", *options, "--", *command, env=ENVIRONMENT | variables, timeout=120)


def need_frames_without_the_gil(python):
    if subprocess.check_output([python, "--version"], text=True).startswith(("Python 3.13.", "Python 3.14.")):
        pytest.skip("this Python gives its frames only to a call that holds the GIL; see docs/python.md")


def place(finding, role="created"):
    """The file, line and function of the owner's innermost frame."""
    frame = next(frame for frame in finding["stacks"][role] if frame["module"] == finding["owner"])
    return frame["file"], frame["line"], frame["function"]


def marked(function):
    lines = LEAKS.read_text().splitlines()
    return str(LEAKS), next(n for n, line in enumerate(lines, 1) if line.endswith(f"# <- {function}")), function


def assert_two_leaks(result, count):
    assert (result.status, result.summary) == (23, [("leak", "mr", "leaks.py", count)] * 2), result.text
    assert {place(finding) for finding in result.findings} == {marked("load_weights"), marked("load_cache")}


@both_bindings
def test_two_leaking_functions_give_two_findings(python, module):
    result = run(python, LEAKS, module, "two", options=["--trace=saved"])
    assert_two_leaks(result, 500)
    assert [finding["call_paths"] for finding in result.findings] == [1, 1]
    assert "leaks.py never freed 500 memory regions" in result.text and "> load_cache" in result.text
    assert f"leaks.py:{marked('load_cache')[1]}\n" in result.text and "_PyEval" not in result.text
    assert rdmasan("report", "saved").findings == result.findings


@both_bindings
def test_the_correct_twin_is_silent(python, module):
    run(python, LEAKS, module, "correct").assert_clean()


@both_bindings
def test_each_thread_has_its_own_frames(python, module):
    assert_two_leaks(run(python, LEAKS, module, "in_threads", options=["--checks=lifecycle"]), 1)


@both_bindings
@pytest.mark.parametrize("work, function", [("in_child", "load_cache"), ("deep", "load_weights"),
                                            ("through_standard_library", "through_standard_library")])
def test_the_scripts_innermost_frame_is_blamed(python, module, work, function):
    leak = run(python, LEAKS, module, work).only(resource="mr")
    assert (leak["owner"], place(leak)) == ("leaks.py", marked(function))


@both_bindings
def test_a_misuse_names_each_of_its_places(python, module):
    misuse = run(python, LEAKS, module, "twice").only(rule="use-after-destroy")
    assert (place(misuse, "detected"), place(misuse)) == (marked("twice"), marked("load_weights"))


def test_memory_that_python_frees_is_named_where_it_was_freed_and_used(python):
    need_frames_without_the_gil(python)
    stale = run(python, LEAKS, "extension", "use_dropped_buffer").only(rule="stale-mr")
    places = {place(stale, role) for role in stale["stacks"]}
    assert places >= {marked("use_dropped_buffer"), marked("drop_buffer")}


def test_a_crash_names_the_line(python):
    need_frames_without_the_gil(python)
    result = run(python, LEAKS, "binding", "crash")
    assert (result.status, place(result.only(rule="crash"), "crashed")) == (139, marked("crash"))


def test_a_thread_that_python_does_not_know_has_native_frames(python):
    leak = run(python, LEAKS, "extension", "in_native_thread").only(resource="mr")
    assert leak["owner"] == "extension.abi3.so" and functions(leak)[-1] == "register_natively"


def test_what_an_extension_makes_while_it_is_imported_is_its_own(python):
    Path("job.py").write_text("import extension")
    leak = run(python, "job.py", KEEPS_A_POOL="1").only(resource="mr")
    assert leak["owner"] == "extension.abi3.so" and "<module>" in functions(leak)


def test_a_native_library_keeps_its_objects_and_its_one_site(python):
    need_frames_without_the_gil(python)
    Path("job.py").write_text("import ctypes, sys\n" + "ctypes.CDLL(sys.argv[1]).send_message()\n" * 2)
    result = run(python, "job.py", PROGRAMS / "libpool.so")
    assert result.summary == [("leak", "mr", "libpool.so", 2)]
    assert result.findings[0]["call_paths"] == 2 and "job.py:2\n" in result.text


def test_a_package_owns_what_it_makes_and_its_callers_stay_apart(python):
    Path("site-packages/store").mkdir(parents=True)
    Path("site-packages/store/__init__.py").write_text("import extension as e\ndef put(): e.begin(); e.reg_mr()")
    Path("job.py").write_text("import site\nsite.addsitedir('site-packages')\nimport store\nstore.put()\nstore.put()")
    assert run(python, "job.py").summary == [("leak", "mr", "store/__init__.py", 1)] * 2


def test_a_library_of_python_that_is_loaded_late_and_privately():
    need_frames_without_the_gil(DEBIAN)
    version = subprocess.check_output([DEBIAN, "-c", "import sysconfig; print(sysconfig.get_config_var('INSTSONAME'))"])
    Path("job.py").write_text("import os\ndef leave(): os.abort()\nleave()")
    crash = run(PROGRAMS / "embeds", version.strip(), "job.py").only(rule="crash")
    assert place(crash, "crashed") == (str(Path("job.py").resolve()), 2, "leave")


@pytest.mark.parametrize("runner", ["unittest", "pytest"])
def test_a_finding_names_its_test(runner):
    Path("test_it.py").write_text("""import unittest, extension
extension.begin()
def prepare(): return extension.reg_mr()
class Case(unittest.TestCase):
    def test_tidy(self): extension.dereg_mr(prepare())
    def test_untidy(self): prepare()
def test_plain(): prepare()
""")
    result = run(DEBIAN, "-m", runner, "test_it.py")
    names = ["test_untidy"] + ["test_plain"] * (runner == "pytest")
    assert sorted(f["tests"] for f in result.findings) == sorted([f"test_it.py::{name}"] for name in names)
    assert "(in test_it.py::test_untidy)" in result.text


def test_the_script_that_starts_the_tests_is_not_blamed_for_them():
    Path("job.py").write_text("""import unittest, extension
extension.begin()
class Case(unittest.TestCase):
    def test_it(self): self.addCleanup(extension.reg_mr)
unittest.main()
""")
    assert run(DEBIAN, "job.py").summary == [("leak", "mr", "extension.abi3.so", 1)]


@both_bindings
@pytest.mark.parametrize("file, function, shown_file, shown_function", [
    ("/tmp/caf\xe9 \u6a21\U0001f600.py", "gr\xf6\xdfe", None, None),
    ('a", line 7 in b\\x41.py', "f in g", None, None),
    ("/tmp/x-rdmav2.py", "f", None, None),
    ("/tmp/\udcff\x1b[2J\n.py", "f" * 9000, "/tmp/\ufffd\x1b[2J\n.py", "f" * 500 + "..."),
    ("", "f", "<unknown>", None),
], ids=["unicode", "quotes", "like-a-provider", "bytes", "empty"])
def test_names_may_be_any_text(python, module, file, function, shown_file, shown_function):
    result = run(python, LEAKS, module, "named", ascii(file), ascii(function))
    assert place(result.only(resource="mr")) == (shown_file or file, marked("load_weights")[1],
                                                 shown_function or function)
    assert result.status == 23 and "\x1b" not in result.text


@pytest.mark.parametrize("module, end", [("binding", "\u6a21/..."), ("extension", "\u6a21/end.py")])
def test_a_very_long_path_is_cut(python, module, end):
    if module == "binding":
        need_frames_without_the_gil(python)
    leak = run(python, LEAKS, module, "named", r"'\u6a21/' * 50000 + 'end.py'", "'f'").only(resource="mr")
    file, line, function = place(leak)
    assert file.endswith(end) and (line, function) == (marked("load_weights")[1], "f")


@pytest.mark.parametrize("work", ["locks", "exception", "collector", "sub_interpreter"])
def test_the_program_does_the_same_as_without_run(python, work):
    plain = subprocess.run([python, "-Wignore", STRESS, work], env=ENVIRONMENT, capture_output=True, check=True)
    run("sh", "-c", 'exec "$@" >watched', "sh", python, "-Wignore", STRESS, work).assert_clean()
    assert Path("watched").read_bytes() == plain.stdout != b""


def test_python_may_end_while_daemon_threads_are_in_verbs(python):
    # The C library overwrites what is freed, so that a late reader crashes.
    result = run("sh", "-c", 'for _ in $(seq 20); do "$@" || exit; done', "sh", python, STRESS, "daemons",
                 MALLOC_PERTURB_="165", GLIBC_TUNABLES="glibc.malloc.tcache_count=0")
    assert result.report["command"]["exit_code"] == 0, result.text


@both_bindings
def test_a_new_baseline_or_suppression_knows_only_its_own_function(module):
    Path("job.py").write_text(f"""import sys, {module} as rdma
def load_cache(): rdma.reg_mr()
def load_weights(): rdma.reg_mr()
rdma.begin()
for name in sys.argv[1:]: globals()[name]()
""")
    run(DEBIAN, "job.py", "load_cache", options=["--gen-suppressions=known"])
    os.rename("report.json", "known.json")
    for option in ["--baseline=known.json", "--suppressions=known"]:
        result = run(DEBIAN, "job.py", "load_cache", "load_weights", options=[option])
        assert {place(f)[2]: f["suppressed"] for f in result.findings} == {"load_cache": True, "load_weights": False}


@pytest.mark.parametrize("module, owner", [("binding", "libffi.so.8"), ("extension", "extension.abi3.so")])
def test_what_knew_a_finding_by_its_native_owner_still_does(module, owner):
    baseline = json.loads((FIXTURES / "python" / f"{module}.json").read_text())
    [finding] = baseline["findings"]
    assert finding["owner"] == owner
    Path("v2.json").write_text(json.dumps(baseline))
    patterns = [owner, finding["fingerprint"], *finding.pop("fingerprints"), "_PyEval_EvalFrameDefault"]
    Path("v1.json").write_text(json.dumps(baseline))
    for number, pattern in enumerate(patterns):
        Path(str(number)).write_text(f"leak:{pattern}")
    assert_two_leaks(run(DEBIAN, LEAKS, module, "two", options=["--trace=saved"]), 500)
    for option in ["--baseline=v1.json", "--baseline=v2.json", *(f"--suppressions={n}" for n in range(len(patterns)))]:
        rdmasan("report", option, "saved").assert_clean()
