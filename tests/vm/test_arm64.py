"""The whole program, cross-built for arm64. Its own `lab` boots each guest, under scripts/arm64.

Everything is built with signed return addresses, and the emulated CPU checks them. The assertions are mostly those of
the tests for x86-64.
"""

import platform
import subprocess

import pytest
import test_leftovers
import test_run
import test_trouble
from guest import SOURCE, TIMEOUT, Cases, assert_marked_lines, functions, rdmasan

# One worker gets them all, because they share a build folder.
pytestmark = [pytest.mark.full, pytest.mark.xdist_group("arm64"),
              pytest.mark.skipif(platform.machine() != "x86_64", reason="scripts/arm64 needs an x86-64 host")]

BUILD = SOURCE / "build/arm64"
ARM64 = (SOURCE / "scripts/arm64", BUILD / "rdmasan")
PROGRAMS = BUILD / "tests/programs"
KERNELS = {4096: "debian", 65536: SOURCE / "build/arm64-64k"}  # by the size of their pages
# Between them they have a leak, and each way in which the shim follows memory.
CASES = ["inline_verbs", "busy_pd", "dead_lkey", "foreign_lkey", "uses_freed", "uses_unmapped", "trims_heap",
         "trims_free_block", "maps_over_mr", "outruns_block", "forked_child"]
MISTAKES = {4096: ["none", "kmalloc", "kvmalloc", "vmalloc", "receives", "all_flushes", "gid"],
            65536: ["none", "vmalloc"]}


@pytest.fixture(scope="module", autouse=True)
def built():
    subprocess.run([ARM64[0], "--build", "all"], check=True)


@pytest.fixture(scope="module", params=KERNELS, ids=["4K", "64K"])
def page(request):
    if request.param == 65536:
        subprocess.run([SOURCE / "scripts/arm64.d/kernel.sh"], check=True)
    return request.param


def lab(*arguments):
    return rdmasan("lab", *arguments, program=ARM64)


def cases(folder, page, script, *lab_arguments, arguments):
    return Cases(folder, script, "--kernel", KERNELS[page], *lab_arguments, arguments=arguments, program=ARM64)


def test_shim_passes_its_unit_tests_on_a_cpu_that_signs(page):
    # The user-mode emulator has no robust futexes, so this needs a guest.
    script = 'grep -qw paca /proc/cpuinfo && echo "$(uname -m) $(getconf PAGESIZE)" && "$0" --gtest_brief=1'
    result = lab("--kernel", KERNELS[page], "--no-rxe", "--", "sh", "-c", script, BUILD / "tests/shim_tests")
    assert result.status == 0 and f"aarch64 {page}\n" in result.text and "[  PASSED  ]" in result.text, result.text
    assert "paciasp" in subprocess.check_output(["aarch64-linux-gnu-objdump", "-d", PROGRAMS / CASES[0]], text=True)


def test_other_unit_tests_pass():
    options = ["--gtest_brief=1", "--gtest_filter=-*DamagedLog.*"]  # those take many minutes under emulation
    subprocess.run([ARM64[0], BUILD / "tests/unit_tests", *options], check=True, timeout=TIMEOUT)


def test_bugs_of_programs_are_named_and_their_twins_are_clean(tmp_path, page):
    results = cases(tmp_path, page, "programs.sh", arguments=[PROGRAMS, *(f"{name}:exit" for name in CASES)])
    for name in CASES:
        test_run.test_bug_gets_its_rule_and_line(results, name)
        test_run.test_fixed_twin_is_silent(results, name)


def test_programs_may_bind_late_and_end_in_any_way(tmp_path):
    results = cases(tmp_path, 4096, "processes.sh", arguments=[PROGRAMS])
    for lookup in "dlsym", "dlvsym":
        test_run.test_late_binding_leaks_exactly_its_one_mr(results, lookup)
    for ending in "return", "_exit", "grandchild":
        test_run.test_closed_local_plugin_keeps_its_names_and_lines(results, ending)
    results["exec"].assert_clean()
    test_run.test_abort_on_error_ends_a_hang(results)
    test_run.test_lifecycle_checks_see_a_second_destroy_without_the_heap(results)


def test_heap_with_memory_tags_is_not_read_out_of_bounds():
    tagged = ["env", "GLIBC_TUNABLES=glibc.mem.tagging=3", BUILD / "bench/verbs_load", "malloc", "100"]
    rdmasan("run", "--", *tagged, program=ARM64).assert_clean()


def test_debians_programs_work_and_are_clean(tmp_path):
    names = ["rping", "ibv_rc_pingpong"]
    results = cases(tmp_path, 4096, "real_programs.sh", arguments=names)
    for name in names:
        results[f"{name}-client"].assert_clean()
        results[f"{name}-server"].assert_clean()


def test_nvme_is_clean(page):
    lab("--kernel", KERNELS[page], "--scenario", "nvme").assert_clean()


def test_kernel_leak_is_named_and_its_twin_is_clean():
    result = lab("--bug", "rpcrdma-pd")
    assert (result.status, result.summary) == (23, [("leak", "pd", "rpcrdma", 1)]), result.text
    assert "rpcrdma_ep_create" in functions(result.findings[0])
    assert "rpcrdma_ep_destroy" in functions(result.findings[0], "siblings_released")
    lab("--bug", "rpcrdma-pd", "--control").assert_clean()


def test_what_a_module_leaves_is_named_at_its_line(tmp_path, page):
    results = cases(tmp_path, page, "leftovers.sh", "--bug", test_leftovers.MODULE, arguments=MISTAKES[page])
    for mistake in MISTAKES[page]:
        test_leftovers.assert_mistake(results, mistake, page)


def test_post_to_a_dead_qp_is_blamed_on_its_caller():
    # That stack is taken at a function's entry, where the caller is not on the stack yet.
    result = lab("--bug", test_leftovers.MODULE, "--", "rdmasan", "watch", "--timeout", "60", "--",
                 "sh", "-c", "modprobe leftovers mistake=post && rmmod leftovers")
    test_leftovers.assert_only_finding(result, "post")


def test_running_program_is_attached_to(tmp_path, page):
    results = cases(tmp_path, page, "attach.sh", arguments=[PROGRAMS, "main"])
    test_trouble.assert_attach_works(results)
    test_trouble.test_status_says_who_holds_what(results)


def test_kernel_sweep_finds_a_leak_on_an_error_path():
    module = SOURCE / "tests/vm/unwinding"
    result = lab("--sweep", "--bug", module, "--only", "ib_alloc_cq@*:1", "--",
                 "modprobe", "unwinding", "mistake=memory")
    assert (result.status, result.summary) == (23, [("module-memory-leak", "memory", "unwinding", 1)]), result.text
    assert_marked_lines(result.findings[0], module / "module/unwinding.c", "allocated|injected")
    assert [row["sites"] for row in result.report["swept"]] == [4]


def test_current_kernel_boots_from_its_efi_image_and_is_watched():
    lab("--kernel", "debian-7.3", "--scenario", "nvme").assert_clean()


def test_kernel_without_fentry_is_refused_with_a_remedy():
    result = lab("--kernel", "debian-6.1", "--", "rdmasan", "watch", "--", "true")
    assert result.status == 125 and "Linux 6.4" in result.text, result.text
