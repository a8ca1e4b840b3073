#include "collect/kernel/process_collector.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/proc.hpp"
#include "base/subprocess.hpp"
#include "collect/kernel/libbpf_calls.hpp"
#include "collect/kernel/requirements.hpp"
#include "collect/kernel/restrack.hpp"
#include "collect/kernel/verb_frames.hpp"
#include "model/holdings.hpp"
#include "model/process_label.hpp"

namespace rdmasan::kernel {
namespace {

struct UverbsKind {
  Resource resource;
  std::string_view maker;
};

// This table is indexed by enum uverbs_default_objects. A context's queue of events has the next number.
constexpr auto uverbs_kinds = std::to_array<UverbsKind>({
    {Resource::unknown, ""},
    {Resource::pd, "ibv_alloc_pd"},
    {Resource::comp_channel, "ibv_create_comp_channel"},
    {Resource::cq, "ibv_create_cq"},
    {Resource::qp, "ibv_create_qp"},
    {Resource::srq, "ibv_create_srq"},
    {Resource::ah, "ibv_create_ah"},
    {Resource::mr, "ibv_reg_mr"},
    {Resource::mw, "ibv_alloc_mw"},
    {Resource::flow, "ibv_create_flow"},
    {Resource::xrcd, "ibv_open_xrcd"},
    {Resource::rwq_ind_table, "ibv_create_rwq_ind_table"},
    {Resource::wq, "ibv_create_wq"},
    {Resource::flow_action, "ibv_create_flow_action_esp"},
    {Resource::dm, "ibv_alloc_dm"},
    {Resource::counters, "ibv_create_counters"},
});

const UverbsKind& kind_in(const verb_record& record) {
  return uverbs_kinds[record.kind < uverbs_kinds.size() ? record.kind : 0];
}

std::string_view releaser_of(Resource resource) {
  const std::string_view calls = info(resource).user_release;
  return calls.substr(0, calls.find(' '));
}

struct ParentField {
  Resource resource;
  std::string_view structure, field;
};

constexpr auto parent_fields = std::to_array<ParentField>({
    {Resource::qp, "ib_qp", "pd"},
    {Resource::qp, "ib_qp", "send_cq"},
    {Resource::qp, "ib_qp", "recv_cq"},
    {Resource::qp, "ib_qp", "srq"},
    {Resource::mr, "ib_mr", "pd"},
    {Resource::srq, "ib_srq", "pd"},
    {Resource::ah, "ib_ah", "pd"},
    {Resource::mw, "ib_mw", "pd"},
    {Resource::wq, "ib_wq", "pd"},
    {Resource::wq, "ib_wq", "cq"},
});

std::optional<std::uint64_t> binding_memlock_limit(pid_t pid) {
  return may_lock_any_amount(pid) ? unlimited : memlock_limit_of(pid);
}

UniqueFd open_process(pid_t pid) {
  UniqueFd pidfd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  if (pidfd) return pidfd;
  const auto process = status_number(pid, "Tgid");
  throw Failure(fmt::format("there is no process {}", pid),
                process ? fmt::format("that is a thread of process {}", *process)
                        : "`rdmasan status` lists those that use RDMA",
                exit_code::usage);
}

}  // namespace

ProcessCollector::ProcessCollector(pid_t pid, const CollectorOptions& options,
                                   std::chrono::steady_clock::time_point origin, Emitter& out)
    : pid_(pid),
      pidfd_(open_process(pid)),
      origin_(origin),
      out_(out),
      program_(program_of(pid)),
      label_(out.name(process_label(program_, pid))),
      kernel_symbols_(running_release(), options.debug_folders),
      stacks_(pid),
      probes_(pid, options.ring_bytes, memory_,
              [this](const auto& record, const auto* copy) { on_record(record, copy); }) {
  // An owner is named after its file, and the kernel cuts a program's name short.
  std::error_code gone;
  if (const fs::path file = fs::read_symlink(fmt::format("/proc/{}/exe", pid), gone); !gone)
    program_ = file.filename();
  memlock_limit_ = binding_memlock_limit(pid).value_or(unlimited);
  out_.emit(ProcessStarted{process, label_});
  out_.emit(
      Unchecked{"posts and polls, which do not pass through the kernel, and the process's children; `rdmasan "
                "run` sees them"});
  adopt_older_objects();
}

// This comes after the probes are attached, so that no object is missed by both.
void ProcessCollector::adopt_older_objects() {
  if (!memory_.shares_pids())
    out_.emit(Unchecked{"the objects that the process had already, because rdmasan is in a PID namespace"});
  for (const auto& [device, snapshot, limits] : read_restrack(memory_)) {
    limits_[device.address] = limits;
    for (const auto& [resource, listed] : snapshot) {
      for (const ListedObject& object : listed) {
        if (object.thread != static_cast<std::uint32_t>(pid_)) continue;
        Created event{.resource = resource,
                      .traits = trait::preexisting,
                      .number = resource == Resource::qp ? object.number : 0,
                      .bytes = object.bytes};
        if (resource == Resource::qp || resource == Resource::mr || resource == Resource::srq)
          add_fields(event, memory_.read(object.address, OBJECT_BYTES));
        add(object.address, event, {.device = device.address});
      }
    }
  }
  adopted_at_ = monotonic_ns();
}

ObjectId ProcessCollector::id_at(std::uint64_t address) const {
  const auto known = objects_.find(address);
  return known == objects_.end() ? ObjectId::none : known->second.id;
}

DeviceId ProcessCollector::device_at(std::uint64_t address) {
  if (address == 0) return DeviceId::none;
  const auto [entry, is_new] = devices_.try_emplace(address);
  if (is_new) {
    const auto name = memory_.name_at(address + memory_.offset("ib_device", "name"));
    out_.emit(DeviceDescribed{entry->second = out_.new_device(), out_.name(name.value_or(""))});
  }
  return entry->second;
}

StackId ProcessCollector::stack_of(const verb_record_with_stack* copy, std::string_view verb) {
  if (copy == nullptr) return StackId::none;
  const std::uint64_t top = copy->registers[CPU_DWARF_STACK_POINTER];
  const Stack& stack =
      stacks_.unwind({{reinterpret_cast<const std::uint64_t*>(copy->registers), CPU_DWARF_REGISTER_COUNT},
                      top,
                      top - top % CPU_PAGE_BYTES,
                      {copy->stack[0], std::size_t{copy->pages} * CPU_PAGE_BYTES}});
  const auto [entry, is_new] = stack_ids_.try_emplace({&stack, verb});
  if (is_new) {
    const Stack trimmed = from_the_verb(stack, verb);
    if (trimmed.size() > 1 && !trimmed[1].module.empty()) entry->second = out_.stack(trimmed);
  }
  if (entry->second == StackId::none && !std::exchange(has_failed_to_unwind_, true))
    out_.emit(Unchecked{
        "some objects, whose stacks could not be unwound; the process may have ended too soon", true});
  return entry->second;
}

void ProcessCollector::add_fields(Created& event, std::string_view contents) const {
  auto* end = event.parents.begin();
  for (const auto& [resource, structure, field] : parent_fields) {
    const ObjectId parent = resource == event.resource
                                ? id_at(value_in(contents, memory_.offset(structure, field)))
                                : ObjectId::none;
    if (parent != ObjectId::none && std::find(event.parents.begin(), end, parent) == end) *end++ = parent;
  }
  if (event.resource == Resource::qp)
    event.number = value_in<std::uint32_t>(contents, memory_.offset("ib_qp", "qp_num"));
}

void ProcessCollector::add(std::uint64_t address, Created event, const verb_record& record) {
  // The address is known if restrack listed this very object, or if something else has freed an earlier one.
  if (objects_.contains(address) && record.time < adopted_at_) return;
  release(address, StackId::none);
  event.object = out_.new_object();
  event.device = device_at(record.device);
  event.declared_owner = out_.name(program_);
  event.task = label_;
  event.process = process;
  if (event.resource != Resource::context) event.context = id_at(record.context);
  // With no stack, an object can no more be judged than one that is older than the session.
  if (event.stack == StackId::none) event.traits |= trait::preexisting;
  objects_[address] = {event.object, event.context != ObjectId::none};
  out_.emit(event);
}

void ProcessCollector::release(std::uint64_t address, StackId stack) {
  if (const auto known = objects_.extract(address)) out_.emit(Released{known.mapped().id, stack});
}

void ProcessCollector::finish_destroy(Command& command, int error) {
  const std::uint64_t address = std::exchange(command.destroyed, 0);
  if (error == 0) return release(address, command.destroy_stack);
  if (const ObjectId id = id_at(address); id != ObjectId::none)
    out_.emit(DestroyRefused{id, command.destroy_stack, error});
}

void ProcessCollector::on_destroying(const verb_record& record, const verb_record_with_stack* copy) {
  const Resource resource = kind_in(record).resource;
  if (record.value == REMOVE_DRIVER_REMOVE) return release(record.object, StackId::none);
  Command& command = commands_[record.thread];
  if (record.value == REMOVE_ABORT) {
    command.aborted = resource;
    command.device = record.device;
  } else if (record.value == REMOVE_DESTROY ||
             resource == Resource::comp_channel) {  // a channel is destroyed by closing it
    command.destroyed = record.object;
    command.destroy_stack = stack_of(copy, releaser_of(resource));
  } else if (const auto known = objects_.extract(record.object); known && !known.mapped().has_context) {
    // Closing a device orphans its objects, which the ledger knows by their context. It lacks that of older
    // ones.
    out_.emit(Released{known.mapped().id});
  }
}

void ProcessCollector::on_refused(const verb_record& record, const Command& command,
                                  const verb_record_with_stack* copy) {
  if (command.aborted == Resource::unknown) return;
  const std::string_view maker =
      std::ranges::find(uverbs_kinds, command.aborted, &UverbsKind::resource)->maker;
  CreateFailed failed{.process = process,
                      .resource = command.aborted,
                      .error = static_cast<std::int32_t>(-record.value),
                      .stack = stack_of(copy, maker),
                      .bytes = command.aborted == Resource::mr ? command.pinned : 0};
  if (failed.error == EINVAL)
    failed.limit = limits_[command.device][static_cast<std::size_t>(command.aborted)];
  if ((failed.error == ENOMEM || failed.error == EPERM) && (command.pinned > 0 || !probes_.sees_pinning())) {
    // The process may have ended since.
    failed.memlock_limit = memlock_limit_ = binding_memlock_limit(pid_).value_or(memlock_limit_);
    failed.pinned = pinned_bytes_of(pid_).value_or(0);
  }
  out_.emit(failed);
}

void ProcessCollector::on_record(const verb_record& record, const verb_record_with_stack* copy) {
  if (has_ended_) return;
  out_.advance(
      std::chrono::duration_cast<Time>(std::chrono::nanoseconds(record.time) - origin_.time_since_epoch()));
  const auto step = static_cast<verb_step>(record.step);
  Command command = commands_.contains(record.thread) ? commands_.extract(record.thread).mapped() : Command{};
  // The kernel skips a return probe when too many threads are in the function, and few destroys fail.
  if (command.destroyed != 0)
    finish_destroy(command, step == STEP_DESTROYED ? static_cast<int>(-record.value) : 0);
  switch (step) {
    case STEP_CONTEXT_OPENED:
      return add(record.context, {.resource = Resource::context, .stack = stack_of(copy, "ibv_open_device")},
                 record);
    case STEP_CONTEXT_CLOSED: return release(record.context, stack_of(copy, "ibv_close_device"));
    case STEP_COMMITTED: {
      if (record.kind > uverbs_kinds.size())
        out_.emit(Unchecked{"a driver's own objects, such as those of DEVX"});
      const auto& [resource, maker] = kind_in(record);
      if (resource == Resource::unknown) return;
      const std::string_view contents(record.contents, sizeof record.contents);
      Created event{.resource = resource, .stack = stack_of(copy, maker)};
      if (resource == Resource::mr && (command.pinned > 0 || !probes_.sees_pinning()))
        event.bytes = value_in(contents, memory_.offset("ib_mr", "length"));
      add_fields(event, contents);
      return add(record.object, event, record);
    }
    case STEP_DESTROYING:
      if (record.value == REMOVE_ABORT) commands_[record.thread].pinned = command.pinned;
      return on_destroying(record, copy);
    case STEP_DESTROYED:
      if (command.aborted != Resource::unknown) commands_[record.thread] = command;
      return;
    case STEP_PINNING: commands_[record.thread].pinned = record.value; return;
    case STEP_REFUSED: return on_refused(record, command, copy);
    case STEP_CM_ID_ANSWERED:
      if (objects_.contains(record.object)) return;
      return add(record.object, {.resource = Resource::cm_id, .stack = stack_of(copy, "rdma_accept")},
                 record);
    case STEP_CM_ID_CREATED:
      return add(record.object, {.resource = Resource::cm_id, .stack = stack_of(copy, "rdma_create_id")},
                 record);
    case STEP_CM_ID_DESTROYED: return release(record.object, stack_of(copy, "rdma_destroy_id"));
    case STEP_EXITING: exit_status_ = static_cast<int>(record.value); return;
    case STEP_EXECED: return end({process, ProcessEnd::execed});
  }
}

void ProcessCollector::end(ProcessEnded ended) {
  has_ended_ = true;
  for (auto& [thread, command] : commands_) finish_destroy(command, 0);
  out_.emit(ended);
}

void ProcessCollector::poll() {
  pollfd gone{pidfd_.get(), POLLIN, 0};
  const bool is_gone = ::poll(&gone, 1, 0) > 0;
  const auto now = [&] {
    return std::chrono::duration_cast<Time>(std::chrono::steady_clock::now() - origin_);
  };
  const Time began = now();
  probes_.drain();
  out_.advance(began);
  if (const std::uint64_t lost = probes_.lost_records(); lost > lost_) {
    out_.advance(now());
    out_.emit(Lost{lost - std::exchange(lost_, lost), checked_,
                   "the process was too quick to follow; raise --buffer-size"});
  }
  checked_ = began;
  if (probes_.skipped_stacks() > 0 && !std::exchange(has_skipped_stacks_, true))
    out_.emit(Unchecked{"some objects, which were made too quickly to get their stacks; raise --buffer-size",
                        true});
  if (!is_gone || has_ended_) return;
  const ExitStatus status = ExitStatus::from_wait(exit_status_);
  end({process, status.signal != 0 ? ProcessEnd::killed : ProcessEnd::exited, status.code, status.signal});
}

}  // namespace rdmasan::kernel
