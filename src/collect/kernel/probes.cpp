#include "collect/kernel/probes.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <thread>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "collect/kernel/core_functions.hpp"
#include "collect/kernel/libbpf_calls.hpp"
#include "collect/kernel/requirements.hpp"
#include "symbols/root_folder.hpp"
#include "watch.skel.h"

namespace rdmasan::kernel {
namespace {

template <class Value>
std::vector<std::pair<std::uint64_t, Value>> contents_of(const bpf_link* reader) {
  const UniqueFd stream(bpf_iter_create(bpf_link__fd(reader)));
  std::vector<std::pair<std::uint64_t, Value>> contents;
  struct {
    std::uint64_t key;
    Value value;
  } entries[256];  // NOLINT(*-avoid-c-arrays): it is read as bytes
  for (std::size_t size = sizeof entries; size == sizeof entries;) {
    const auto got = read_fully(stream.get(), {reinterpret_cast<char*>(entries), sizeof entries});
    if (!got) throw system_failure("cannot read a BPF map", tracing_remedy);
    size = *got;
    for (const auto& [key, value] : std::span(entries, size / sizeof entries[0]))
      contents.emplace_back(key, value);
  }
  return contents;
}

bpf_link* attach_reader(const bpf_program* program, const bpf_map* map) {
  bpf_iter_link_info target{.map = {static_cast<__u32>(bpf_map__fd(map))}};
  const bpf_iter_attach_opts options{
      .sz = sizeof options, .link_info = &target, .link_info_len = sizeof target};
  if (bpf_link* link = bpf_program__attach_iter(program, &options)) return link;
  throw libbpf_failure("cannot attach the reader of a BPF map");
}

// While it lives, libbpf takes the targets of fentry and fexit programs from the plan, and does not search.
class TargetLookup {
 public:
  TargetLookup(const Plan& plan, const CoreFunctions& functions) : plan_(plan), functions_(functions) {
    const libbpf_prog_handler_opts options{
        .sz = sizeof options, .cookie = reinterpret_cast<long>(this), .prog_prepare_load_fn = set_target};
    handlers_ = {libbpf_register_prog_handler("fentry", BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY, &options),
                 libbpf_register_prog_handler("fexit", BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT, &options)};
  }
  TargetLookup(const TargetLookup&) = delete;
  TargetLookup& operator=(const TargetLookup&) = delete;
  ~TargetLookup() {
    for (const int handler : handlers_) libbpf_unregister_prog_handler(handler);
  }

 private:
  static int set_target(bpf_program* program, bpf_prog_load_opts* options, long cookie) {
    const auto& self = *reinterpret_cast<const TargetLookup*>(cookie);
    const auto planned =
        std::ranges::find(self.plan_.programs, bpf_program__name(program), &PlannedProgram::name);
    if (!planned->kprobed_module.empty()) return 0;
    const auto function = self.functions_.find(planned->target);
    if (!function) return -ENOENT;
    options->attach_btf_obj_fd = function->btf_fd;
    options->attach_btf_id = function->type_id;
    return 0;
  }

  const Plan& plan_;
  const CoreFunctions& functions_;
  std::array<int, 2> handlers_{};
};

// libbpf would take each layout from vmlinux if that has it, so it is given a file with the right ones.
watch_bpf* open_with_layouts(const Layouts& layouts, UniqueFd& file) {
  file = UniqueFd(::memfd_create("layouts", MFD_CLOEXEC));
  const fs::path path = path_of(file);
  const bpf_object_open_opts options{.sz = sizeof options, .btf_custom_path = path.c_str()};
  std::unique_ptr<watch_bpf, void (*)(watch_bpf*)> skeleton(watch_bpf__open_opts(&options),
                                                            watch_bpf__destroy);
  if (!skeleton) throw libbpf_failure("cannot open the BPF programs");
  if (!write_all(file.get(), layouts.for_relocation(bpf_object__btf(skeleton->obj))))
    throw system_failure("cannot write the kernel's layouts");
  return skeleton.release();
}

KernelFeatures features_of(const CoreFunctions& functions) {
  KernelFeatures features{[&](std::string_view name) { return functions.find(name).has_value(); },
                          fs::exists("/proc/modules"), is_preemptible()};
  if (functions.modules_without_btf().empty()) return features;
  features.kprobed_module = [&](std::string_view name) {
    const auto function = functions.find(name);
    return !function || function->source->module == kernel_image ? "" : function->source->module;
  };
  return features;
}

std::uint64_t kprobe_flags(const PlannedProgram& planned) {
  return (planned.hook == Hook::fexit ? KPROBE_AT_RETURN : 0) |
         (planned.skip == Skip::loses_event ? KPROBE_IS_COUNTED : 0);
}

bpf_link* attach_program(const bpf_program* program, Hook hook, const std::string& target) {
  if (hook == Hook::fentry || hook == Hook::fexit) return bpf_program__attach_trace(program);
  if (hook == Hook::raw_tp) return bpf_program__attach_raw_tracepoint(program, target.c_str());
  return bpf_program__attach_kprobe(program, hook == Hook::kretprobe, target.c_str());
}

}  // namespace

Probes::Probes(std::size_t ring_bytes, bool all_checks, KernelSymbols& symbols, Reader reader)
    : reader_(std::move(reader)), skeleton_(nullptr, watch_bpf__destroy), ring_(nullptr, ring_buffer__free) {
  keep_libbpf_warnings();
  const CoreFunctions functions(symbols);
  modules_without_btf_ = functions.modules_without_btf();
  if (!modules_without_btf_.empty()) kprobe_events_.emplace();
  if (all_checks && !fs::exists("/sys/bus/event_source/devices/kprobe")) {
    missing_.emplace_back("kprobes (CONFIG_KPROBE_EVENTS), which all but --checks lifecycle needs");
    all_checks = false;
  }
  // With this switch off, kprobes attach but never fire.
  if (all_checks && try_read_file("/sys/kernel/debug/kprobes/enabled") == "0\n")
    missing_.emplace_back("kprobes at present; write 1 to /sys/kernel/debug/kprobes/enabled");
  const KernelFeatures features = features_of(functions);
  plan_ = plan(probe_table(), features, all_checks);
  unknown_api_ = kernel::unknown_api(probe_table(), functions.rdma_names());
  for (const std::string& function : plan_.missing)
    missing_.push_back(function + " to probe; it may have been inlined");

  const TargetLookup lookup(plan_, functions);
  const auto load = [&](bool detects_missed_kprobes) {
    UniqueFd layouts;
    skeleton_.reset(open_with_layouts(functions.layouts(), layouts));
    if (!kprobe_events_) bpf_map__set_max_entries(skeleton_->maps.kept_arguments, 1);
    if (!all_checks) {
      for (bpf_map* unused : {skeleton_->maps.blocks, skeleton_->maps.queues, skeleton_->maps.rw_contexts})
        bpf_map__set_max_entries(unused, 1);
    }
    bpf_map__set_max_entries(skeleton_->maps.ring, ring_bytes);
    skeleton_->rodata->page_bytes = ::getpagesize();
    skeleton_->rodata->all_checks = all_checks;
    skeleton_->rodata->has_spares = features.is_preemptible;
    skeleton_->rodata->by_kprobes = kprobe_events_.has_value();
    bpf_program* program = nullptr;
    bpf_object__for_each_program(program, skeleton_->obj) bpf_program__set_autoload(program, false);
    for (const PlannedProgram& planned : plan_.programs) {
      bpf_program__set_autoload(program_of(planned), true);
      if (planned.kprobed_module.empty()) continue;
      bpf_program__set_type(program_of(planned), BPF_PROG_TYPE_KPROBE);
      bpf_program__set_expected_attach_type(program_of(planned), {});
    }
    bpf_program__set_autoload(skeleton_->progs.raw_tp_softirq_entry, detects_missed_kprobes);
    const auto& programs = skeleton_->progs;
    for (bpf_program* for_collector : {programs.read_queues, programs.read_blocks, programs.query_queue,
                                       programs.query_memory, programs.query_references})
      bpf_program__set_autoload(for_collector, all_checks);
    if (!detects_missed_kprobes) skeleton_->bss->counters.last_missed_kprobe_ns = UINT64_MAX;
    return watch_bpf__load(skeleton_.get()) == 0;
  };
  // The program that detects missed kprobes reads per-CPU variables, which needs CONFIG_KALLSYMS_ALL.
  if (!(all_checks && load(true)) && !load(false))
    throw libbpf_failure("the kernel refused the BPF programs");

  const auto on_record = [](void* self, void* data, std::size_t) {
    return static_cast<Probes*>(self)->deliver(*static_cast<const record*>(data));
  };
  ring_.reset(ring_buffer__new(bpf_map__fd(skeleton_->maps.ring), on_record, this, nullptr));
  if (!ring_) throw libbpf_failure("cannot map the ring buffer");
  // Edge-triggered, because the ring reads as ready whenever it is not empty.
  wakeups_ = UniqueFd(::epoll_create1(EPOLL_CLOEXEC));
  epoll_event edge{.events = EPOLLIN | EPOLLET};
  ::epoll_ctl(wakeups_.get(), EPOLL_CTL_ADD, bpf_map__fd(skeleton_->maps.ring), &edge);
  for (const PlannedProgram& planned : plan_.programs) {
    const bool is_counted_apart = !planned.kprobed_module.empty() && planned.skip == Skip::loses_event;
    if (!is_counted_apart) programs_by_skip_[planned.skip].push_back(program_of(planned));
  }
  attach();
  // Until now some spares were working alone, and some kprobes had no program yet.
  unrescued_at_start_ = unrescued_calls();
  skeleton_->bss->module_listing_wanted = 1;
  try_read_file("/proc/modules");
  skeleton_->bss->module_listing_wanted = 0;
  if (!all_checks) return;
  queue_reader_ = {attach_reader(skeleton_->progs.read_queues, skeleton_->maps.queues), bpf_link__destroy};
  block_reader_ = {attach_reader(skeleton_->progs.read_blocks, skeleton_->maps.blocks), bpf_link__destroy};
}

bpf_program* Probes::program_of(const PlannedProgram& planned) const {
  if (bpf_program* program = bpf_object__find_program_by_name(skeleton_->obj, planned.name.c_str()))
    return program;
  throw Failure("there is no BPF program " + planned.name, "correct its row in probe_table.cpp");
}

void Probes::attach() {
  for (const PlannedProgram& planned : plan_.programs) {
    const bpf_program* program = program_of(planned);
    if (planned.phase == Phase::per_device || !bpf_program__autoload(program)) continue;
    std::vector<Link>& links = planned.hook == Hook::raw_tp ? tracepoint_links_ : links_;
    bpf_link* link = planned.kprobed_module.empty() || !kprobe_events_
                         ? attach_program(program, planned.hook, planned.target)
                         : kprobe_events_->attach(program, planned.kprobed_module + ':' + planned.target,
                                                  kprobe_flags(planned));
    if (!links.emplace_back(link, bpf_link__destroy))
      throw libbpf_failure(
          fmt::format("cannot attach to {}/{}", bpf_program__section_name(program), planned.target));
  }
}

std::vector<Probes::Link> Probes::attach_to_op(std::size_t op, const std::string& module,
                                               const std::string& function) {
  const auto& programs = skeleton_->progs;
  const std::array<std::pair<bpf_program*, bpf_program*>, DRIVER_OPS> entry_and_return{
      {{programs.kprobe_driver_post_send, programs.kretprobe_driver_post},
       {programs.kprobe_driver_post_recv, programs.kretprobe_driver_post},
       {programs.kprobe_driver_poll_cq, programs.kretprobe_driver_poll_cq}}};
  const std::string target = module == kernel_image ? function : module + ':' + function;
  std::vector<Link> links;
  links.emplace_back(attach_program(entry_and_return.at(op).second, Hook::kretprobe, target),
                     bpf_link__destroy);
  links.emplace_back(attach_program(entry_and_return.at(op).first, Hook::kprobe, target), bpf_link__destroy);
  if (!links.front() || !links.back()) links.clear();
  return links;
}

std::string Probes::attach_to_driver(const device_record& device) {
  for (std::size_t op = 0; op < DRIVER_OPS; ++op) {
    const auto frame = KernelFrame::parse(device.ops[op]);
    if (!frame) return {};  // this driver takes no work requests from the kernel
    const auto& [function, module, offset, size] = *frame;
    std::vector<Link>& links = driver_links_[module][function];
    if (links.empty()) links = attach_to_op(op, module, std::string(probed_function(function)));
    if (links.empty()) links = attach_to_op(op, module, function);
    if (!links.empty()) continue;
    // The failure is no refusal if the driver has been unloaded in the meantime.
    const bool is_gone =
        module != kernel_image && try_read_file(fs::path("/sys/module") / module / "initstate") != "live\n";
    return is_gone ? "" : fmt::format("{} in {}", function, module);
  }
  const __u8 probed = 1;
  if (bpf_map_update_elem(bpf_map__fd(skeleton_->maps.probed_devices), &device.head.device, &probed,
                          BPF_ANY) == 0)
    return {};
  return "too many devices";
}

void Probes::drain() {
  drain_began_ = monotonic_ns();
  epoll_event edge{};
  ::epoll_wait(wakeups_.get(), &edge, 1, 0);
  ring_buffer__consume(ring_.get());
  if (reader_failure_) std::rethrow_exception(reader_failure_);
}

int Probes::deliver(const record& next) {
  try {
    reader_(next);
  } catch (...) {  // an exception must not unwind through libbpf
    reader_failure_ = std::current_exception();
    return -1;
  }
  // Stop at the first record that is newer than the drain. Under a storm of events the ring never empties,
  // and timeouts and signals need their turn.
  return next.time > drain_began_ ? -1 : 0;
}

std::uint64_t Probes::dangling_kinds(const std::function<void()>& look_up) {
  auto& shared = *skeleton_->bss;
  shared.dangling_kinds = 0;
  shared.dangling_check_wanted = 1;
  look_up();
  shared.dangling_check_wanted = 0;
  return shared.dangling_kinds;
}

bool Probes::has_all_checks() const { return skeleton_->rodata->all_checks; }
const volatile counters& Probes::counters() const { return skeleton_->bss->counters; }

std::vector<std::pair<std::uint64_t, queue>> Probes::queues() const {
  return contents_of<queue>(queue_reader_.get());
}

std::optional<queue> Probes::queue_at(std::uint64_t qp) const {
  if (run_query(skeleton_->progs.query_queue, {qp}) == 0) return std::nullopt;
  return skeleton_->bss->queue_read;
}

std::vector<std::pair<std::uint64_t, block>> Probes::blocks() const {
  block_table& table = skeleton_->bss->block_table;
  std::vector<std::pair<std::uint64_t, block>> found;
  if (table.in_map != 0) found = contents_of<block>(block_reader_.get());
  for (std::size_t row = 0; row < std::size(table.addresses); ++row) {
    for (std::size_t i = 0; i < BLOCKS_IN_ROW; ++i) {
      const std::atomic_ref place(table.addresses[row][i]);
      const std::uint64_t address = place.load(std::memory_order_acquire);
      if (address <= BLOCK_BEING_WRITTEN) continue;
      const block copy = table.blocks[row][i];
      std::atomic_thread_fence(std::memory_order_acquire);
      if (place.load(std::memory_order_relaxed) == address) found.emplace_back(address, copy);
    }
  }
  // A block that was freed and allocated again during the reading may have been seen twice.
  std::ranges::sort(found, {}, [](const auto& entry) { return entry.first; });
  const auto is_same = [](const auto& one, const auto& other) { return one.first == other.first; };
  found.erase(std::unique(found.begin(), found.end(), is_same), found.end());
  return found;
}

std::span<const std::uint64_t> Probes::read_memory(std::uint64_t address, std::uint64_t bytes) const {
  if (run_query(skeleton_->progs.query_memory, {address, bytes}) == 0) return {};
  return {reinterpret_cast<const std::uint64_t*>(skeleton_->bss->memory_read), bytes / sizeof(std::uint64_t)};
}

int Probes::reference_count(std::uint64_t object, std::uint64_t device) const {
  return run_query(skeleton_->progs.query_references, {object, device});
}

std::uint64_t Probes::last_missed_poll_ns(std::uint64_t cq) const {
  return skeleton_->bss->polls[SLOT_OF(cq, POLLS_BITS)].last_miss_ns;
}

std::int64_t Probes::unrescued_frees() const {
  const std::uint64_t rescued = counters().rescued_frees;
  return static_cast<std::int64_t>(skipped_calls(Skip::loses_free) - rescued);
}

// The rescues are read first, so a call that is between its skip and its spare can only make this too high.
std::int64_t Probes::unrescued_calls() const {
  const std::uint64_t rescued = counters().rescued_calls;
  return static_cast<std::int64_t>(skipped_calls(Skip::loses_event) - rescued) + skipped_stand_ins();
}

// Returns how many calls the kernel has counted at our kprobes beyond those that the programs have. The two
// counts are of the same moment only if no program ran between them. Otherwise the result is too low.
std::int64_t Probes::skipped_stand_ins() const {
  constexpr int attempts = 100;
  std::uint64_t calls = 0, runs = 0;
  for (int attempt = 0; kprobe_events_ && attempt < attempts; ++attempt) {
    const std::uint64_t runs_before = counters().kprobe_runs;
    calls = kprobe_events_->counted_calls();
    runs = counters().kprobe_runs;
    if (runs == runs_before) break;
  }
  return static_cast<std::int64_t>(calls - runs);
}

// A task can be preempted between a skip and its spare, and on a busy machine it may wait long for the CPU.
std::uint64_t Probes::lost_calls() {
  constexpr int attempts_in_two_seconds = 200;
  std::int64_t lost = unrescued_calls() - unrescued_at_start_;
  const bool may_be_too_high = skeleton_->rodata->has_spares != 0 || kprobe_events_;
  for (int attempt = 0; attempt < attempts_in_two_seconds && lost > lost_calls_ && may_be_too_high;
       ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    lost = std::min(lost, unrescued_calls() - unrescued_at_start_);
  }
  return lost_calls_ = std::max(lost_calls_, lost);
}

std::vector<std::string> Probes::skipped_functions() const {
  const bool has_spares = skeleton_->rodata->has_spares != 0;
  std::set<std::string> functions;
  for (const PlannedProgram& planned : plan_.programs) {
    const bool is_last_chance =
        has_spares ? planned.name.starts_with("spare_fe") : planned.skip == Skip::loses_event;
    if (is_last_chance && skipped_runs(program_of(planned)) > 0) functions.insert(planned.target);
  }
  if (functions.empty() && kprobe_events_) return {"the RDMA core"};
  return {functions.begin(), functions.end()};
}

std::uint64_t Probes::last_counted_skip_ns() {
  const std::uint64_t skipped = skipped_calls(Skip::loses_count);
  if (std::exchange(skipped_kprobes_, skipped) != skipped) last_counted_skip_ns_ = monotonic_ns();
  return last_counted_skip_ns_;
}

std::uint64_t Probes::skipped_calls(Skip meaning) const {
  std::uint64_t skipped = 0;
  const auto programs = programs_by_skip_.find(meaning);
  if (programs == programs_by_skip_.end()) return 0;
  for (const bpf_program* program : programs->second) skipped += skipped_runs(program);
  return skipped;
}

}  // namespace rdmasan::kernel
