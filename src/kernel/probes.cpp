#include "kernel/probes.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <set>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "watch.skel.h"

namespace rdmasan::kernel {
namespace {

constexpr const char* tracing_remedy =
    "watch needs Linux 5.17 or later with CONFIG_BPF_SYSCALL, CONFIG_BPF_JIT, CONFIG_BPF_EVENTS, "
    "CONFIG_DYNAMIC_FTRACE and CONFIG_DEBUG_INFO_BTF, outside a container and without confidentiality "
    "lockdown";

// libbpf's printer takes no context.
std::string libbpf_warnings;

int keep_warning(libbpf_print_level level, const char* format, va_list arguments) {
  if (level != LIBBPF_WARN) return 0;
  char* text = nullptr;
  if (::vasprintf(&text, format, arguments) < 0) return 0;
  const std::unique_ptr<char, void (*)(void*)> owner(text, std::free);
  libbpf_warnings += text;
  return 0;
}

Failure libbpf_failure(const std::string& action) {
  constexpr std::size_t most_shown = 1500;  // a verifier log says what is wrong at its end
  const std::string cause = system_failure(action).what();
  const std::string_view log = trim(libbpf_warnings);
  return {fmt::format("{}\n{}", cause, log.substr(log.size() - std::min(log.size(), most_shown))),
          tracing_remedy};
}

std::vector<bpf_program*> programs_of(const watch_bpf& skeleton) {
  std::vector<bpf_program*> programs;
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, skeleton.obj) programs.push_back(program);
  return programs;
}

bool is_named(const bpf_program* program, std::string_view word) {
  const std::string_view name = bpf_program__name(program);
  return name.substr(0, std::min(name.find("_in_"), name.find("_out_"))).find(word) != std::string_view::npos;
}

std::string function_of(const bpf_program* program) {
  const std::string_view section = bpf_program__section_name(program);
  return std::string(section.substr(section.find('/') + 1));
}

// While it lives, programs in the sections "fentry/…" and "fexit/…" get their targets from `functions`.
class TargetLookup {
 public:
  explicit TargetLookup(const CoreFunctions& functions) {
    const libbpf_prog_handler_opts options{
        .sz = sizeof options, .cookie = reinterpret_cast<long>(&functions), .prog_prepare_load_fn = aim};
    handlers_ = {libbpf_register_prog_handler("fentry/", BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY, &options),
                 libbpf_register_prog_handler("fexit/", BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT, &options)};
  }
  TargetLookup(const TargetLookup&) = delete;
  TargetLookup& operator=(const TargetLookup&) = delete;
  ~TargetLookup() {
    for (const int handler : handlers_) libbpf_unregister_prog_handler(handler);
  }

 private:
  static int aim(bpf_program* program, bpf_prog_load_opts* options, long functions) {
    const auto function = reinterpret_cast<const CoreFunctions*>(functions)->find(function_of(program));
    if (!function) return -ENOENT;
    options->attach_btf_obj_fd = function->btf_fd;
    options->attach_btf_id = function->type_id;
    return 0;
  }

  std::array<int, 2> handlers_{};
};

}  // namespace

Probes::Probes(std::size_t ring_bytes, Reader reader)
    : reader_(std::move(reader)), skeleton_(nullptr, watch_bpf__destroy), ring_(nullptr, ring_buffer__free) {
  libbpf_set_print(keep_warning);
  const CoreFunctions functions;
  const TargetLookup lookup(functions);
  skeleton_.reset(watch_bpf__open());
  if (!skeleton_) throw libbpf_failure("cannot open the BPF programs");
  bpf_map__set_max_entries(skeleton_->maps.ring, ring_bytes);
  choose_programs(functions);
  if (watch_bpf__load(skeleton_.get()) != 0) throw libbpf_failure("the kernel refused the BPF programs");

  const auto on_record = [](void* self, void* data, std::size_t) {
    return static_cast<Probes*>(self)->take(*static_cast<const record*>(data));
  };
  ring_.reset(ring_buffer__new(bpf_map__fd(skeleton_->maps.ring), on_record, this, nullptr));
  if (!ring_) throw libbpf_failure("cannot map the ring buffer");
  attach();
}

Probes::~Probes() = default;

void Probes::choose_programs(const CoreFunctions& functions) {
  std::set<std::string> missing;
  for (bpf_program* program : programs_of(*skeleton_)) {
    const std::string function = function_of(program);
    const bool follows_modules = is_named(program, "modules");
    if (follows_modules ? fs::exists("/proc/modules") : functions.find(function).has_value()) continue;
    bpf_program__set_autoload(program, false);
    if (is_named(program, "optional")) {
      missing.insert(function);
    } else if (!is_named(program, "alternative") && !follows_modules) {
      throw Failure(
          fmt::format("this kernel has no {} that could be probed", function),
          "check CONFIG_INFINIBAND and CONFIG_INFINIBAND_ADDR_TRANS; if both are set, rdmasan does not "
          "know this kernel yet");
    }
  }
  missing_.assign(missing.begin(), missing.end());
}

void Probes::attach() {
  std::vector<bpf_program*> programs = programs_of(*skeleton_);
  // Returns before entries, so that no call is seen to begin without its end.
  const auto turn = [](const bpf_program* program) {
    return std::pair(is_named(program, "births"),
                     !std::string_view(bpf_program__section_name(program)).starts_with("fexit"));
  };
  std::stable_sort(programs.begin(), programs.end(), [&](auto* a, auto* b) { return turn(a) < turn(b); });
  for (bpf_program* program : programs) {
    if (!bpf_program__autoload(program)) continue;
    bpf_link* link = bpf_program__type(program) == BPF_PROG_TYPE_TRACING ? bpf_program__attach_trace(program)
                                                                         : bpf_program__attach(program);
    if (links_.emplace_back(link, bpf_link__destroy) == nullptr) {
      throw libbpf_failure(fmt::format("cannot attach to {}", bpf_program__section_name(program)));
    }
  }
}

void Probes::drain() {
  drain_began_ = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  ring_buffer__consume(ring_.get());
  if (reader_failure_) std::rethrow_exception(reader_failure_);
}

int Probes::take(const record& next) {
  try {
    reader_(next);
  } catch (...) {  // it must not unwind through libbpf
    reader_failure_ = std::current_exception();
    return -1;
  }
  // In a storm the ring never empties, and timeouts and signals need their turn.
  return next.time > drain_began_ ? -1 : 0;
}

std::uint32_t Probes::dangling_kinds(const std::function<void()>& look_up) {
  auto& shared = *skeleton_->bss;
  shared.dangling_kinds = 0;
  shared.dangling_check_wanted = 1;
  look_up();
  shared.dangling_check_wanted = 0;
  return shared.dangling_kinds;
}

std::uint64_t Probes::dropped_records() const {
  return __atomic_load_n(&skeleton_->bss->dropped_records, __ATOMIC_RELAXED);
}

std::uint64_t Probes::skipped_calls() const {
  std::uint64_t skipped = 0;
  for (const bpf_program* program : programs_of(*skeleton_)) {
    bpf_prog_info info{};
    __u32 size = sizeof info;
    if (bpf_program__autoload(program) &&
        bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0) {
      skipped += info.recursion_misses;
    }
  }
  return skipped;
}

}  // namespace rdmasan::kernel
