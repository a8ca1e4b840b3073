#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "collect/kernel/probes.hpp"
#include "collect/kernel/requirements.hpp"
#include "collect/user/requirements.hpp"

namespace rdmasan::cli {
namespace {

bool is_ready(const std::vector<Prerequisite>& needs) {
  return std::ranges::all_of(needs, [](const auto& need) { return need.met || !need.required; });
}

void print_section(std::string_view command, const std::vector<Prerequisite>& needs) {
  fmt::print("{}: {}\n", command, is_ready(needs) ? "ready" : "not ready");
  std::vector<std::vector<std::string>> rows;
  rows.reserve(needs.size());
  for (const auto& need : needs) {
    const char* state = need.met ? "ok" : need.required ? "missing" : "optional";
    rows.push_back({"", state, need.name, printable(need.detail)});
  }
  fmt::print("{}", columns(rows));
}

Prerequisite try_probes() {
  try {
    KernelSymbols symbols(kernel::running_release(), {});
    const kernel::Probes probes(64 << 10, true, symbols, [](const record&) {});
    const char* attached =
        probes.modules_without_btf().empty() ? "all attach" : "all attach, as kprobes for lack of BTF";
    return {
        .name = "probes",
        .met = probes.missing().empty(),
        .required = false,
        .detail = probes.missing().empty() ? attached : "this kernel lacks " + join(probes.missing(), ", ")};
  } catch (const Failure& failure) {
    return {.name = "probes",
            .detail = fmt::format("{}; {}", split(failure.what(), '\n').front(), failure.remedy())};
  }
}

}  // namespace

int doctor() {
  std::vector<Prerequisite> for_watch = kernel::prerequisites();
  if (is_ready(for_watch) && kernel::core_is_loaded()) for_watch.push_back(try_probes());
  print_section(fmt::format("watch, on Linux {}", kernel::running_release()), for_watch);
  print_section("run", user::prerequisites());
  print_section("lab", lab::prerequisites());
  fmt::print("status, explain, report, rules: ready\n");
  return exit_code::ok;
}

}  // namespace rdmasan::cli
