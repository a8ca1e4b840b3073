#include "collect/kernel/probes.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <sys/epoll.h>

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
    "lockdown; --checks lifecycle asks less of it";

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
  constexpr std::size_t max_shown = 1500;  // a verifier log says what is wrong at its end
  const std::string cause = system_failure(action).what();
  const std::string_view log = trim(libbpf_warnings);
  return {fmt::format("{}\n{}", cause, log.substr(log.size() - std::min(log.size(), max_shown))),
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

bool is_lifecycle(const bpf_program* program) {
  return !is_named(program, "data") && !is_named(program, "memory") &&
         bpf_program__type(program) != BPF_PROG_TYPE_KPROBE;
}

template <class Value>
std::vector<std::pair<std::uint64_t, Value>> contents_of(const bpf_map* map) {
  constexpr __u32 batch = 1024;
  std::vector<std::uint64_t> keys(batch);
  std::vector<Value> values(batch);
  std::vector<std::pair<std::uint64_t, Value>> contents;
  std::uint64_t position = 0;
  for (int error = 0, round = 0; error == 0; ++round) {
    __u32 count = batch;
    error = bpf_map_lookup_batch(bpf_map__fd(map), round == 0 ? nullptr : &position, &position, keys.data(),
                                 values.data(), &count, nullptr);
    for (__u32 i = 0; i < count && (error == 0 || error == -ENOENT); ++i)
      contents.emplace_back(keys[i], values[i]);
  }
  return contents;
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

Probes::Probes(std::size_t ring_bytes, bool all_checks, Reader reader)
    : reader_(std::move(reader)), skeleton_(nullptr, watch_bpf__destroy), ring_(nullptr, ring_buffer__free) {
  libbpf_set_print(keep_warning);
  const CoreFunctions functions;
  const TargetLookup lookup(functions);
  if (all_checks && !fs::exists("/sys/bus/event_source/devices/kprobe")) {
    missing_.emplace_back("kprobes (CONFIG_KPROBE_EVENTS), which all but --checks lifecycle needs");
    all_checks = false;
  }
  // They would attach, and never fire.
  if (all_checks && try_read_file("/sys/kernel/debug/kprobes/enabled") == "0\n")
    missing_.emplace_back("kprobes at present; write 1 to /sys/kernel/debug/kprobes/enabled");
  const auto load = [&](bool watches_blind_spots) {
    skeleton_.reset(watch_bpf__open());
    if (!skeleton_) throw libbpf_failure("cannot open the BPF programs");
    bpf_map__set_max_entries(skeleton_->maps.ring, ring_bytes);
    skeleton_->rodata->checks_data = skeleton_->rodata->checks_memory = all_checks;
    choose_programs(functions, all_checks);
    bpf_program__set_autoload(skeleton_->progs.data_blind_spots, watches_blind_spots);
    if (!watches_blind_spots) skeleton_->bss->last_missed_kprobe_ns = ~0ULL;
    return watch_bpf__load(skeleton_.get()) == 0;
  };
  // That one program reads per-CPU variables, which needs CONFIG_KALLSYMS_ALL.
  if (!(all_checks && load(true)) && !load(false))
    throw libbpf_failure("the kernel refused the BPF programs");

  const auto on_record = [](void* self, void* data, std::size_t) {
    return static_cast<Probes*>(self)->take(*static_cast<const record*>(data));
  };
  ring_.reset(ring_buffer__new(bpf_map__fd(skeleton_->maps.ring), on_record, this, nullptr));
  if (!ring_) throw libbpf_failure("cannot map the ring buffer");
  // Edge-triggered, because the ring reads as ready whenever it is not empty.
  wakeups_ = UniqueFd(::epoll_create1(EPOLL_CLOEXEC));
  epoll_event edge{.events = EPOLLIN | EPOLLET};
  ::epoll_ctl(wakeups_.get(), EPOLL_CTL_ADD, bpf_map__fd(skeleton_->maps.ring), &edge);
  attach(functions);
  if (all_checks) drivers_.emplace(*skeleton_);
}

Probes::~Probes() = default;

void Probes::choose_programs(const CoreFunctions& functions, bool all_checks) {
  std::set<std::string> missing;
  for (bpf_program* program : programs_of(*skeleton_)) {
    const std::string function = function_of(program);
    if (!all_checks && !is_lifecycle(program)) {
      bpf_program__set_autoload(program, false);
      continue;
    }
    if (bpf_program__type(program) != BPF_PROG_TYPE_TRACING && !is_named(program, "modules")) continue;
    const bool follows_modules = is_named(program, "modules");
    if (follows_modules ? fs::exists("/proc/modules") : functions.find(function).has_value()) continue;
    bpf_program__set_autoload(program, false);
    // A kernel without modules has no call to unload one.
    if (is_named(program, "optional") || (is_named(program, "unloads") && fs::exists("/proc/modules"))) {
      missing.insert(function);
    } else if (!is_named(program, "alternative") && !is_named(program, "unloads") && !follows_modules) {
      throw Failure(
          fmt::format("this kernel has no {} that could be probed", function),
          "check CONFIG_INFINIBAND and CONFIG_INFINIBAND_ADDR_TRANS; if both are set, rdmasan does not "
          "know this kernel yet");
    }
  }
  for (const std::string& function : missing) {
    const std::string text = function + " to probe; it may have been inlined";
    if (std::find(missing_.begin(), missing_.end(), text) == missing_.end()) missing_.push_back(text);
  }
}

void Probes::attach(const CoreFunctions& functions) {
  std::vector<bpf_program*> programs = programs_of(*skeleton_);
  // Returns before entries, so that no call is seen to begin without its end.
  const auto turn = [](const bpf_program* program) {
    return std::pair(is_named(program, "births") || is_named(program, "vmalloc_"),
                     !std::string_view(bpf_program__section_name(program)).starts_with("fexit"));
  };
  std::stable_sort(programs.begin(), programs.end(), [&](auto* a, auto* b) { return turn(a) < turn(b); });
  for (bpf_program* program : programs) {
    if (!bpf_program__autoload(program) || is_named(program, "driver_")) continue;
    const bool for_vmalloc = is_named(program, "vmalloc_");
    const char* vmalloc = functions.find("__vmalloc_node_range_noprof") ? "__vmalloc_node_range_noprof"
                                                                        : "__vmalloc_node_range";
    bpf_link* link = for_vmalloc ? bpf_program__attach_kprobe(program, is_named(program, "returned"), vmalloc)
                     : bpf_program__type(program) == BPF_PROG_TYPE_TRACING
                         ? bpf_program__attach_trace(program)
                         : bpf_program__attach(program);
    if (links_.emplace_back(link, bpf_link__destroy) == nullptr) {
      throw libbpf_failure(fmt::format("cannot attach to {}", bpf_program__section_name(program)));
    }
  }
}

void Probes::drain() {
  drain_began_ = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  epoll_event edge{};
  ::epoll_wait(wakeups_.get(), &edge, 1, 0);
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

std::uint64_t Probes::last_missed_kprobe_ns() const { return skeleton_->bss->last_missed_kprobe_ns; }
std::uint64_t Probes::full_maps() const { return skeleton_->bss->full_maps; }
bool Probes::has_untracked_blocks() const { return skeleton_->bss->untracked_blocks > 0; }

std::vector<std::pair<std::uint64_t, queue>> Probes::queues() const {
  return contents_of<queue>(skeleton_->maps.queues);
}

std::vector<block> Probes::blocks() const {
  std::vector<block> blocks;
  for (const auto& [address, memory] : contents_of<block>(skeleton_->maps.blocks)) blocks.push_back(memory);
  return blocks;
}

// A skipped kprobe shows as a blind spot instead, and a skipped allocation only hides that block.
std::uint64_t Probes::skipped_calls_of(bool allocator) const {
  std::uint64_t skipped = 0;
  for (const bpf_program* program : programs_of(*skeleton_)) {
    const bool only_hides = bpf_program__type(program) == BPF_PROG_TYPE_KPROBE ||
                            is_named(program, "births_memory") || is_named(program, "blind_spots");
    if (only_hides || is_named(program, "memory") != allocator) continue;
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
