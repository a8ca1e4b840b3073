#include "collect/kernel/injector.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "base/ascii.hpp"
#include "base/failure.hpp"
#include "base/module_index.hpp"
#include "base/text.hpp"
#include "collect/kernel/core_functions.hpp"
#include "collect/kernel/fault_table.hpp"
#include "collect/kernel/requirements.hpp"
#include "model/kernel_fault.hpp"
#include "model/kernel_names.hpp"

namespace rdmasan::kernel {
namespace {

constexpr const char* control_file = "/proc/rdmasan_fault";

// The frame has no module, because the call is named as in the source, where it may be inline or a macro.
Frame frame_of_call(std::string_view call) { return {.function = std::string(call)}; }

}  // namespace

Injector::Injector() {
  if (const int error = ModuleIndex().load("rdmasan_fault")) {
    throw Failure(fmt::format("the module that fails calls cannot be loaded: {}", std::strerror(-error)),
                  "use `rdmasan lab --sweep`, with a kernel that does not insist on signed modules");
  }
  control_ = UniqueFd(::open(control_file, O_WRONLY | O_CLOEXEC));
  KernelSymbols symbols(running_release(), {});
  const CoreFunctions functions(symbols);
  const std::string kallsyms = read_file("/proc/kallsyms");
  for (const std::string_view line : split(kallsyms, '\n')) {  // ADDRESS TYPE NAME<tab>[MODULE]
    const std::size_t space = line.find(' ');
    const std::string_view rest = line.substr(space + 3), name = rest.substr(0, rest.find('\t'));
    // A function that ftrace cannot hook is simply never reached, which the coverage shows.
    if (const FallibleFunction* row = fallible_symbol(name)) {
      write_line(fmt::format("hook {} {} {} {}", line.substr(0, space), row->call,
                             static_cast<char>(row->result), functions.argument_of_type(name, "gfp_t")));
    }
  }
  if (const int error = write_line("start"))
    throw system_failure("cannot hook the kernel's RDMA calls", "sweep Linux 6.0 or later", error);
}

int Injector::write_line(const std::string& line) const {
  return write_all(control_.get(), line) ? 0 : errno;
}

void Injector::arm(const std::string& fault) {
  lists_sites_ = fault == no_fault;
  has_failed_a_call_ = false;
  std::string line = "list";
  if (!lists_sites_) {
    const KernelFault parsed = KernelFault::parse(fault);
    line = fmt::format("fail {} {} {}", parsed.call, parsed.caller, parsed.ordinal);
  }
  if (const int error = write_line(line)) throw system_failure("cannot arm --fail " + fault, {}, error);
}

const std::vector<ImportedCall>& Injector::calls_of(const std::string& module) {
  const auto [entry, is_new] = calls_.try_emplace(module);
  if (const auto files = is_new ? ModuleIndex().files_of(module) : std::vector<fs::path>(); !files.empty())
    entry->second = imported_calls(files.back());
  return entry->second;
}

// The sweep is about the users of RDMA, so the calls of the core and of the drivers are left out.
bool Injector::is_swept(std::string_view call, const std::string& module) {
  if (!is_core_module(module))
    return std::ranges::count(calls_of(module), "_ib_alloc_device", &ImportedCall::callee) == 0;
  const FallibleFunction* row = fallible_call(call);
  return module == "rdma_cm" && row != nullptr && row->in_rdma_cm;
}

void Injector::emit_sites_in_file(const std::string& module, Emitter& out) {
  if (calls_of(module).empty())
    out.emit(Unchecked{"how many call sites {} has; give its file to --module", false, module});
  for (const ImportedCall& call : calls_of(module)) {
    const FallibleFunction* row = fallible_symbol(call.callee);
    if (row == nullptr || !is_swept(row->call, module)) continue;
    const Frame caller{.function = call.caller, .module = module, .offset = call.offset};
    out.emit(FallibleCall{out.stack({frame_of_call(row->call), caller})});
  }
}

void Injector::emit_calls(KernelSymbols& symbols, Emitter& out) {
  std::set<std::string> modules;
  const std::string sites = read_file(control_file);
  for (const std::string_view line : split(sites, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');  // CALL FIRST LAST FAILED FRAMES
    if (words.size() < 5) {
      out.emit(Unchecked{"some call sites, because there are more than 1024", true});
      continue;
    }
    const auto number = [&](std::size_t word) { return leading_number(words[word], 10).value_or(0); };
    const auto frames = without_tracing(split(line.substr(words[4].data() - line.data()), ';'));
    if (frames.empty() || (lists_sites_ && !is_swept(words[0], frames.front().module))) continue;
    if (lists_sites_) modules.insert(frames.front().module);
    has_failed_a_call_ |= number(3) != 0;
    Stack stack = symbols.resolve(frames);
    stack.insert(stack.begin(), frame_of_call(words[0]));
    const StackId id = out.stack(stack);
    for (const std::uint64_t ordinal : std::set{number(1), number(2), number(3)}) {
      if (ordinal != 0) out.emit(FallibleCall{id, ordinal, ordinal == number(3)});
    }
  }
  for (const std::string& module : modules) emit_sites_in_file(module, out);
}

}  // namespace rdmasan::kernel
