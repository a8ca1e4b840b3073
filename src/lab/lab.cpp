#include "lab/lab.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "lab/kernels/compression.hpp"
#include "lab/kernels/guest_packages.hpp"
#include "lab/kernels/kernel_config.hpp"
#include "lab/kernels/module_tree.hpp"
#include "lab/kernels/rebuild.hpp"
#include "lab/layout.hpp"
#include "lab/plan.hpp"
#include "lab/step.hpp"
#include "lab/vm/boot.hpp"
#include "lab/vm/initramfs.hpp"

namespace rdmasan::lab {
namespace {

// What the cache and the host provide for a plan.
struct Guest {
  Kernel kernel;
  fs::path busybox;
  GuestSettings settings;
};

void require_programs(const Plan& plan) {
  required_program(cpu::qemu_program, cpu::qemu_package);
  required_program("depmod", "kmod");
  if (plan.soft_roce || plan.scenario) required_program("rdma", "iproute2");
}

bool must_build_protocol(const Kernel& kernel, const Plan& plan) {
  return plan.scenario && !plan.scenario->builds.empty() && !kernel.config.empty() &&
         !KernelConfig(read_file(kernel.config)).lacking(plan.scenario->options).empty();
}

void require_options(const Kernel& kernel, const Plan& plan, const Request& request) {
  std::vector<Purpose> purposes = lab_purposes(plan.soft_roce, request.is_watched());
  if (plan.scenario && !must_build_protocol(kernel, plan))
    purposes.push_back({"the scenario " + plan.scenario->name, plan.scenario->options, true});
  if (!request.modules.empty()) purposes.push_back({"--module", {"MODULES"}, true});
  if (request.is_trial())
    purposes.push_back({"a sweep", {"MODULE_UNLOAD", cpu::ftrace_option, "STACKTRACE"}, true});
  if (plan.disk_mib > 0) purposes.push_back({"--disk", {"VIRTIO_BLK", "EXT4_FS"}, true});
  if (kernel.config.empty()) return say("the kernel's config was not found, so its options are not checked");
  check_config(KernelConfig(read_file(kernel.config)), purposes);
}

// Every guest gets the daemons of every scenario, so that any command can use the scenarios' library.
fs::path daemons(const Request& request, const Plan& plan, const Kernel& kernel, const Cache& cache,
                 Archive& archive) {
  std::vector<std::string> packages = plan.scenario ? plan.scenario->packages : std::vector<std::string>();
  packages.insert(packages.end(), request.packages.begin(), request.packages.end());
  if (!request.packages.empty() && !Archive::available())
    throw Failure("--package needs apt, and there is none here",
                  "install the program on the host, whose files the guest sees", exit_code::usage);
  const bool wanted = !packages.empty() || !kernel.package_version.empty();
  for (const Scenario& scenario : all_scenarios()) {
    packages.insert(packages.end(), scenario.packages.begin(), scenario.packages.end());
  }
  return package_layer(packages, wanted, cache, archive);
}

// Sharing one of these would hide the guest's own, or let its daemons write to the host's.
fs::path shareable(const fs::path& folder) {
  const std::string name = folder.string() + "/";
  const bool kernel_files = name.starts_with("/proc/") || name.starts_with("/sys/") ||
                            (name.starts_with("/dev/") && !name.starts_with("/dev/shm/"));
  const std::vector<fs::path> system = {"/", "/etc", "/run", "/usr", "/usr/lib", "/var", "/var/lib"};
  if (!kernel_files && std::find(system.begin(), system.end(), folder) == system.end()) return folder;
  say(fmt::format("{} is a system folder, so what the guest writes there stays in the guest",
                  folder.string()));
  return {};
}

Guest prepare_guest(const Request& request, const Plan& plan, const Cache& cache) {
  require_programs(plan);
  Archive archive(cache);
  const Kernel kernel = find_kernel(plan.kernel, request.kernel_modules, cache, archive);
  require_options(kernel, plan, request);
  std::vector<fs::path> modules;
  const auto build = [&](const Bug& bug, bool control) {
    std::ranges::copy(rebuild_modules(bug, control, kernel, cache, archive), std::back_inserter(modules));
  };
  if (must_build_protocol(kernel, plan))
    build(find_bug(data_folder() / "protocols" / plan.scenario->builds), false);
  if (plan.bug) build(*plan.bug, request.control);
  if (request.is_trial()) {
    build({.name = "injector", .folder = data_folder() / "injector", .modules = {"module/rdmasan_fault.ko"}},
          false);
  }
  modules.insert(modules.end(), request.modules.begin(), request.modules.end());
  return {.kernel = kernel,
          .busybox = static_busybox(cache, archive),
          .settings = {.modules = module_tree(kernel, modules, cache),
                       .config = kernel.config,
                       .shared_folder = shareable(plan.job.folder),
                       .package_layer = daemons(request, plan, kernel, cache, archive),
                       .needed_folders = {cache.folder(), kernel.modules, own_executable().parent_path(),
                                          data_folder(), guest_programs_folder()},
                       .soft_roce = plan.soft_roce,
                       .has_disk = plan.disk_mib > 0}};
}

// The file is sparse, so it takes only the room that the guest writes.
fs::path make_disk(const fs::path& file, unsigned mib) {
  run_step({.argv = {required_program("mkfs.ext4", "e2fsprogs"), "-q", "-O", "^has_journal", file,
                     fmt::format("{}M", mib)}},
           "make the scratch disk", "give a smaller --disk, or set TMPDIR to a folder with more room");
  return file;
}

// Returns the image, or else `copy`, to which it has been unwrapped.
fs::path bootable(const fs::path& image, const fs::path& copy) {
  const std::optional<std::string> inner = unwrapped_image(image);
  if (inner) replace_file(copy, *inner);
  return inner ? copy : image;
}

std::string headline(const Outcome& outcome, const Job& job) {
  switch (outcome.ending) {
    case Ending::exited: return "the guest's kernel reported a bug";
    case Ending::crashed:
      return outcome.crash.empty() ? "the guest reset or powered off before the command ended"
                                   : "the guest's kernel crashed";
    case Ending::hung:
      return fmt::format("the guest hung: it gave no sign of life for {} s", hang_limit.count());
    case Ending::timed_out:
      return fmt::format(
          "the command timed out after {:g} s",
          std::chrono::duration<double>(job.timeout.value_or(std::chrono::seconds(0))).count());
    case Ending::interrupted: return "interrupted, so the guest was stopped";
  }
  return {};
}

void print_ending(const Outcome& outcome, const Job& job, std::string_view since_start) {
  constexpr std::size_t shown = 20;
  std::string message = headline(outcome, job);
  if (!outcome.crash.empty()) {
    message += ":\n" + last_lines(crash_excerpt(outcome.crash), SIZE_MAX);
  } else if (!trim(since_start).empty()) {
    message += "; the console ends with:\n" + last_lines(since_start, shown);
  }
  say(message);
  if (ran_stale_code(outcome.crash))
    say("that breakpoint is no longer in the code, so the emulator has probably run stale code; try again, "
        "or give --cpus 1");
  if (!outcome.console_log.empty()) say("the console log is in " + outcome.console_log.string());
}

Outcome run_guest(const Request& request, const Plan& plan, const Guest& guest, const Cache& cache) {
  SignalQueue signals({SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGWINCH});
  Outcome outcome{.folder = TemporaryFolder(request.trials_folder.empty() ? fs::temp_directory_path()
                                                                          : request.trials_folder)};
  outcome.kernel = guest.kernel.release;
  outcome.console_log = request.console_log;
  const fs::path folder =
      fs::absolute(request.trials_folder.empty() ? outcome.folder.path() : request.trials_folder);
  Console console(folder / "console", request.console_log);
  const Hardware hardware{.kernel = bootable(guest.kernel.image, folder / "kernel"),
                          .initramfs = folder / "initramfs",
                          .serial_file = console.serial_file(),
                          .traces_folder = folder / "traces",
                          .shared_folder = guest.settings.shared_folder,
                          .package_layer = guest.settings.package_layer,
                          .disk = plan.disk_mib > 0 ? make_disk(folder / "disk", plan.disk_mib) : "",
                          .appended = plan.appended,
                          .memory_mib = plan.memory_mib,
                          .cpus = request.counts_instructions ? 1 : request.cpus,
                          .counts_instructions = request.counts_instructions};
  fs::create_directory(hardware.traces_folder);
  write_initramfs(hardware.initramfs, guest.busybox, guest.settings);

  const Booted booted = boot(hardware, console, signals, cache);
  fs::remove(hardware.initramfs);
  fs::remove(folder / "kernel");
  const std::size_t start = console.text().size();
  if (booted.machine && plan.job.terminal) {
    say(fmt::format("a root shell on Linux {}; `exit` ends the guest", guest.kernel.release));
  }
  const JobEnd end = booted.machine ? run_job(plan.job, *booted.machine, console, signals)
                                    : JobEnd{Ending::interrupted, exit_code::signal_base + booted.signal};
  const std::string since_start = console.text().substr(start);
  outcome.ending = end.ending;
  outcome.exit_code = end.exit_code;
  outcome.crash = first_crash(since_start);
  outcome.before_crash = since_start.substr(0, since_start.find(trim(outcome.crash)));
  for (const fs::directory_entry& file : fs::directory_iterator(hardware.traces_folder)) {
    if (file.is_regular_file()) outcome.traces.push_back(file);
  }
  std::sort(outcome.traces.begin(), outcome.traces.end());
  if (outcome.ending != Ending::exited || !outcome.crash.empty()) {
    outcome.console_log = console.keep();
    print_ending(outcome, plan.job, since_start);
  }
  return outcome;
}

auto with_guest(const Request& request, const auto& use) {
  try {
    const Plan plan = make_plan(request);
    const Cache cache;
    return use(request, plan, prepare_guest(request, plan, cache), cache);
  } catch (const fs::filesystem_error& error) {
    throw Failure(error.what(), "check that folder's permissions and free space");
  }
}

}  // namespace

Outcome run(const Request& request) { return with_guest(request, run_guest); }

void prepare(const Request& request) {
  with_guest(request, [](const auto&...) {});
}

}  // namespace rdmasan::lab
