#include "explain/kernel/reading.hpp"

#include <array>

#include "base/ascii.hpp"

namespace rdmasan::explain {
namespace {

struct Giveaway {
  std::string_view functions;
  Kind kind;
};

// The code that prints a report stays on its stack.
constexpr auto giveaways = std::to_array<Giveaway>({
    {"kmemleak_alloc*", Kind::kmemleak},
    {"*kmem_cache_shutdown* kmem_cache_close", Kind::slab},
    {"warn_alloc* out_of_memory oom_kill_process slab_out_of_memory", Kind::oom},
    {"kasan_report* refcount_warn_saturate print_circular_bug* __die page_fault_oops die_addr", Kind::crash},
    {"*crash_kexec oops_end", Kind::crash},
    {"__warn warn_slowpath*", Kind::warning},
});

bool is_rdma(Role role) { return role == Role::core || role == Role::driver || role == Role::protocol; }

bool has_rdma(Stack stack) {
  name_modules(stack);
  return std::ranges::any_of(stack, [](const Frame& f) { return is_rdma(role_of(f)); });
}

// The stack of the event itself, unless only another one has to do with RDMA.
Stack chosen_stack(const Record& record) {
  const auto weight = [&](const Section& section) {
    if (section.frames.empty() || section.role == "interrupted") return 0;
    if (record.sections.size() == 1) return 1;
    const bool is_first = section.role == "detected";
    return 1 + (has_rdma(section.frames) ? 4 : 0) + (is_first ? 2 : 0);
  };
  const auto best = std::ranges::max_element(
      record.sections, [&](const Section& a, const Section& b) { return weight(a) < weight(b); });
  Stack stack = best == record.sections.end() ? Stack() : best->frames;
  // Those of `watch` itself, for one.
  std::erase_if(stack, [](const Frame& f) { return f.function.starts_with("bpf_trampoline_"); });
  const auto last_report =
      std::find_if(stack.rbegin(), stack.rend(), [](const Frame& f) { return is_reporting(f.function); });
  if (record.kind != Kind::kmemleak && last_report != stack.rbegin() &&
      !has_rdma({stack.begin(), last_report.base()}))
    stack.erase(stack.begin(), last_report.base());

  // An oops names its site on a line of its own, which may be the other report's.
  if (record.is_tangled && record.kind != Kind::warning) return stack;
  if (record.site && !record.site->function.empty()) {
    const auto same =
        std::ranges::find_if(stack, [&](const Frame& f) { return f.function == record.site->function; });
    if (same == stack.end()) stack.insert(stack.begin(), *record.site);
  } else if (record.site && !record.site->file.empty()) {
    stack.insert(stack.begin(), *record.site);
  }
  name_modules(stack);
  return stack;
}

// A module that is in no table uses RDMA if it calls the core, or is called back by it.
Role role_in(const Stack& stack, std::size_t at) {
  const Role role = role_of(stack[at]);
  if (role != Role::unrelated || stack[at].module == kernel_image) return role;
  const bool calls_core = at > 0 && role_of(stack[at - 1]) == Role::core;
  const bool is_callback = at + 1 < stack.size() && is_dispatcher(stack[at + 1].function);
  return calls_core || is_callback ? Role::protocol : role;
}

}  // namespace

Reading read_stack(const Record& record, Kind kind) {
  Reading reading{.stack = chosen_stack(record)};
  const bool is_allocation = kind == Kind::kmemleak || kind == Kind::oom;
  reading.has_stale_rdma =
      has_rdma(record.stale) || (record.is_tangled && record.site && has_rdma({*record.site}));
  bool is_past_holder = false;
  for (std::size_t at = 0; at < reading.stack.size(); ++at) {
    const Frame& frame = reading.stack[at];
    const Role role = role_in(reading.stack, at);
    if (!is_rdma(role)) continue;
    if (!reading.rdma_frame) {
      reading.rdma_frame = frame;
      reading.role = role;
    }
    // rdmavt is a library, for the driver that calls it.
    if (role == Role::driver && (reading.driver.empty() || reading.driver == "rdmavt"))
      reading.driver = frame.module;
    reading.is_in_teardown |= is_teardown(frame.function);
    reading.is_removal |= is_device_removal(frame.function);
    is_past_holder |= reading.is_removal || reading.consumer || is_dispatcher(frame.function);
    if (is_past_holder) continue;
    if (role == Role::protocol) {
      reading.consumer = frame;
    } else if (!reading.verb) {
      reading.resource = is_allocation ? made_by(frame.function) : released_by(frame.function);
      if (reading.resource != Resource::unknown) reading.verb = frame;
    }
  }
  return reading;
}

Resource resource_in(const Record& record, std::string_view role) {
  const auto section = std::ranges::find(record.sections, role, &Section::role);
  if (section == record.sections.end()) return Resource::unknown;
  const Record alone{.sections = {{"detected", section->frames}}};
  return read_stack(alone, role == "created" ? Kind::kmemleak : Kind::crash).resource;
}

std::string_view unloaded_module_run_by(const Record& record) {
  return record.ran_nameless_code ? std::string_view(record.last_unloaded) : "";
}

bool is_rdma_module(std::string_view module) {
  return !module.empty() && is_rdma(role_of({.module = std::string(module)}));
}

Kind kind_of(const Record& record) {
  if (record.kind != Kind::bare) return record.kind;
  const Reading reading = read_stack(record, Kind::bare);
  for (const Giveaway& giveaway : giveaways) {
    const auto shows = [&](const Stack& stack) {
      return std::ranges::any_of(stack,
                                 [&](const Frame& f) { return fits_any(f.function, giveaway.functions); });
    };
    // Newer kernels mark the frames of their exception handlers as stale.
    if (record.site && shows(record.stale)) return giveaway.kind;
    for (const Section& section : record.sections) {
      if (shows(section.frames)) return giveaway.kind;
    }
  }
  if (reading.stack.empty() || !record.has_frames()) return Kind::bare;
  const std::string& top = reading.stack.front().function;

  if (meaning_of_warning(top) != nullptr && record.site) return Kind::warning;
  if (record.has_end_marker) return Kind::warning;
  if (record.site) return reading.is_in_teardown ? Kind::warning : Kind::bare;
  const bool is_asleep = record.is_from_proc || is_waiting(top);
  return is_asleep && reading.is_in_teardown ? Kind::hung_task : Kind::bare;
}

}  // namespace rdmasan::explain
