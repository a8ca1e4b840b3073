#include "lab/plan.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "cpu_lab.hpp"
#include "lab/kernels/debian_kernel.hpp"
#include "lab/layout.hpp"
#include "lab/vm/terminal.hpp"
#include "model/kernel_fault.hpp"

namespace rdmasan::lab {
namespace {

constexpr const char* guest_traces_folder = "/run/rdmasan/traces";  // share/lab/guest/init.sh mounts it

// Poison turns a use after free into a crash or a report. NVMe would wait a minute for each send that is
// dropped.
constexpr const char* trial_command_line =
    "slub_debug=FZP,kmalloc-* nvme_core.admin_timeout=10 nvme_core.io_timeout=10 ";

[[noreturn]] void refuse(const std::string& cause, const std::string& remedy) {
  throw Failure(cause, remedy, exit_code::usage);
}

void check_usage(const Request& request) {
  if (!request.scenario.empty() && !request.command.empty()) {
    refuse("a scenario and a command cannot both run", "give one of them");
  }
  if (request.control && request.bug.empty())
    refuse("--control builds a bug's modules with the fix", "add --bug NAME");
  if (request.is_trial() && request.command.empty() && request.scenario.empty() && request.bug.empty())
    refuse("there is no workload in which to fail a call", "give --scenario, or a command after --");
  if (!request.fault.empty() && request.fault != no_fault) KernelFault::parse(request.fault);
  if (request.cpus < 1 || request.cpus > 255) refuse("a guest has from 1 to 255 CPUs", "change --cpus");
  for (const std::string& name : request.packages) {
    const bool is_name = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-.") == name.npos;
    if (!is_name || name.empty() || name[0] == '-')
      refuse(fmt::format("`{}` is not the name of a Debian package", printable(name)),
             "give one name to each --package");
  }
  for (const fs::path& module : request.modules) {
    std::error_code ignored;
    if (!fs::is_regular_file(module, ignored)) {
      refuse("there is no module " + module.string(), "give --module the path of a .ko file");
    }
  }
}

std::vector<std::string> guest_environment() {
  std::map<std::string, std::string> variables = {{"PATH", "/usr/local/bin:/usr/bin:/bin"}};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string setting = *entry;
    const std::size_t equals = setting.find('=');
    if (equals != std::string::npos) variables[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  // The command runs as root, whose tools an ordinary user's PATH lacks.
  variables["PATH"] = fmt::format("{}:{}:/usr/sbin:/sbin:{}", own_executable().parent_path().string(),
                                  variables["PATH"], guest_programs_folder().string());
  variables["RDMASAN_LAB"] = data_folder();
  variables[traces_variable] = guest_traces_folder;
  std::vector<std::string> settings;
  settings.reserve(variables.size());
  for (const auto& [name, value] : variables) settings.push_back(fmt::format("{}={}", name, value));
  return settings;
}

std::vector<std::string> guest_command(const Request& request, const std::optional<Scenario>& scenario) {
  if (request.is_watched()) {
    std::vector<std::string> argv = {own_executable(), "watch", "--quiet", "--detach-in-background"};
    argv.insert(argv.end(), request.watch_arguments.begin(), request.watch_arguments.end());
    if (request.is_trial()) {
      argv.insert(argv.end(), {request.fault.empty() ? "--serve-trials" : "--fail=" + request.fault, "--",
                               "bash", data_folder() / "guest/trial.sh"});
    } else {
      argv.emplace_back("--");
    }
    if (scenario) argv.insert(argv.end(), {"bash", scenario->script});
    argv.insert(argv.end(), request.command.begin(), request.command.end());
    return argv;
  }
  if (!request.command.empty()) return request.command;
  const char* shell = std::getenv("SHELL");
  return {shell != nullptr && ::access(shell, X_OK) == 0 ? shell : "bash"};
}

}  // namespace

void add_fault_of_bug(Request& request) {
  if (!request.bug.empty() && !request.is_trial() && request.scenario.empty() && request.command.empty())
    request.fault = find_bug(request.bug).fault;
}

std::vector<std::string> arguments_for(const Request& request) {
  const Request usual;
  std::vector<std::string> words;
  const auto add = [&](const char* option, const std::string& value, const std::string& unless = {}) {
    if (value != unless) words.insert(words.end(), {option, value});
  };
  add("--kernel", request.kernel, usual.kernel);
  add("--kernel-modules", request.kernel_modules);
  for (const std::string& appended : request.appended) add("--append", appended);
  for (const std::string& package : request.packages) add("--package", package);
  for (const fs::path& module : request.modules) add("--module", module);
  add("--disk", request.disk);
  add("--memory", request.memory, usual.memory);
  add("--cpus", std::to_string(request.cpus), std::to_string(usual.cpus));
  if (request.counts_instructions) words.emplace_back("--count-instructions");
  add("--bug", request.bug);
  if (request.control) words.emplace_back("--control");
  if (!request.soft_roce) words.emplace_back("--no-rxe");
  add("--scenario", request.scenario);
  words.insert(words.end(), request.watch_arguments.begin(), request.watch_arguments.end());
  add("--fail", request.fault);
  add("--trials-folder", request.trials_folder);
  if (!request.command.empty()) words.emplace_back("--");
  words.insert(words.end(), request.command.begin(), request.command.end());
  return words;
}

Plan make_plan(const Request& request) {
  check_usage(request);
  Plan plan{.kernel = request.kernel,
            .memory_mib = parse_size(request.memory, 256, "memory"),
            .disk_mib = request.disk.empty() ? 0 : parse_size(request.disk, 8, "disk"),
            .soft_roce = request.soft_roce,
            .appended = (request.is_trial() ? trial_command_line : "") + join(request.appended, " ")};
  if (!request.scenario.empty()) plan.scenario = find_scenario(request.scenario);
  if (!request.bug.empty()) {
    const Bug bug = find_bug(request.bug);
    // On some CPUs, `watch` does not work on the series that the bug names.
    if (request.kernel == "debian") plan.kernel = "debian-" + newest_of({bug.series, cpu::default_series});
    if (!plan.scenario && request.command.empty()) plan.scenario = find_scenario(bug.scenario);
    plan.bug = bug;
  }
  plan.job = {.argv = guest_command(request, plan.scenario),
              .environment = guest_environment(),
              .folder = fs::current_path(),
              .terminal = !plan.scenario && request.command.empty() && on_terminal(),
              .timeout = request.timeout};
  if (plan.scenario) {
    if (plan.scenario->soft_roce && !request.soft_roce) {
      refuse(fmt::format("the scenario {} needs Soft-RoCE", plan.scenario->name), "leave out --no-rxe");
    }
    plan.soft_roce = plan.scenario->soft_roce;
    if (!request.timeout && !request.is_trial() && plan.scenario->timeout.count() > 0)
      plan.job.timeout = plan.scenario->timeout;
  }
  return plan;
}

}  // namespace rdmasan::lab
