#include "collect/user/translator.hpp"

#include <algorithm>

#include "collect/user/addresses.hpp"
#include "collect/user/gaps.hpp"
#include "collect/user/records.hpp"
#include "collect/user/unwatched.hpp"
#include "model/verbs_libraries.hpp"

namespace rdmasan::user {

using namespace shim;

void Translator::translate(const Head& head) {
  const ProcessId process{head.process};
  processes_.active(process);
  switch (head.type) {
    case RecordType::process:
      return processes_.started(process, whole<ProcessRecord>(head).pid,
                                text_of(whole<ProcessRecord>(head).program));
    case RecordType::exiting: {
      const auto& exiting = whole<ExitingRecord>(head);
      snapshot_requested_ |= exiting.awaits_snapshot;
      return processes_.exiting(process, exiting.code >= 0 ? std::optional(exiting.code) : std::nullopt);
    }
    case RecordType::execing: return processes_.execing(process);
    case RecordType::crashed:
      return processes_.crashed(process, whole<CrashedRecord>(head).signal,
                                stack(whole<CrashedRecord>(head).stack));
    case RecordType::unwatched:
      return note_unwatched(text_of(whole<UnwatchedRecord>(head).path),
                            whole<UnwatchedRecord>(head).obstacle);
    case RecordType::paused:
      return paused_.push_back({thread_of(head), stack(whole<PausedRecord>(head).stack)});
    case RecordType::module:
    case RecordType::python_frame:
    case RecordType::stack: return stacks_.translate(head);
    case RecordType::device: return on(whole<DeviceRecord>(head));
    case RecordType::created: return on(whole<CreatedRecord>(head));
    case RecordType::create_failed: return on(whole<CreateFailedRecord>(head));
    case RecordType::call_failed: return on(whole<CallFailedRecord>(head));
    case RecordType::connected: return on(whole<ConnectedRecord>(head));
    case RecordType::state: return hangs_.add(whole<StateRecord>(head));
    case RecordType::entered: return on(whole<EnteredRecord>(head));
    case RecordType::returned: return on(whole<ReturnedRecord>(head));
    case RecordType::misused: return on(whole<MisusedRecord>(head));
    case RecordType::gap: return on(whole<GapRecord>(head));
    case RecordType::unknown_call:
      return out_.emit(Unchecked{"whatever is made or released by {}, which this rdmasan does not know",
                                 false, text_of(whole<UnknownCallRecord>(head).name)});
    case RecordType::anomaly: return on(whole<AnomalyRecord>(head));
    case RecordType::counts: return on(whole<CountsRecord>(head));
    case RecordType::fallible: {
      const auto& call = whole<FallibleRecord>(head);
      faults_injected_ += call.was_failed ? 1 : 0;
      return out_.emit(FallibleCall{stack(call.stack), call.ordinal, call.was_failed, process});
    }
  }
}

void Translator::announce_open_calls() {
  // The ledger keeps the calls that a process died in.
  std::erase_if(calls_, [&](const OpenCall& call) {
    return call.announced && !processes_.is_running(call.entry.process);
  });
  for (OpenCall& call : calls_) {
    if (!std::exchange(call.announced, true)) out_.emit(call.entry);
  }
}

void Translator::forget_open_calls(const Lost& loss) {
  std::erase_if(calls_, [&](const OpenCall& call) { return is_among(call.entry.process, loss.processes); });
}

void Translator::note_unwatched(const fs::path& program, Obstacle obstacle) {
  if (obstacle != Obstacle::none && unwatched_.emplace(program, obstacle).second)
    out_.emit(describe_unwatched(program, obstacle, allowed_unwatched_));
}

void Translator::on(const DeviceRecord& record) {
  const auto [entry, is_new] = devices_by_name_.try_emplace(text_of(record.name));
  if (is_new) out_.emit(DeviceDescribed{entry->second = out_.new_device(), out_.name(entry->first)});
  devices_[record.id] = entry->second;
  device_names_[record.id] = entry->first;
}

void Translator::on(const CreatedRecord& record) {
  const ProcessId process{record.head.process};
  Created event{.object = ObjectId{record.object},
                .resource = record.head.resource,
                .traits = record.borrowed ? trait::borrowed : std::uint16_t{0},
                .device = devices_[record.device_name],
                .stack = stack(record.stack),
                .task = processes_.program(process),
                .number = record.number,
                .bytes = record.is_pinned ? record.bytes : 0,
                .process = process,
                .context = ObjectId{record.context},
                .unpinned_bytes = record.is_pinned ? 0 : record.bytes,
                .is_devx = record.is_devx};
  std::ranges::transform(record.parents, event.parents.begin(), [](auto id) { return ObjectId{id}; });
  out_.emit(event);
}

void Translator::on(const CreateFailedRecord& record) {
  const std::string mapping = text_of(record.mapping);
  out_.emit(CreateFailed{ProcessId{record.head.process}, record.head.resource, record.error,
                         stack(record.stack), record.limit, record.bytes, record.memlock_limit, record.pinned,
                         record.access,
                         mapping.empty() ? NameId::none : out_.name(describe_mapping(mapping))});
}

void Translator::on(const CallFailedRecord& record) {
  CallFailed event{ProcessId{record.head.process},
                   ObjectId{record.object},
                   stack(record.stack),
                   record.error,
                   record.qp_type,
                   record.from_state,
                   record.to_state,
                   record.attribute_mask};
  if (const auto& path = record.path) {
    event.gid_index = path->gid_index;
    event.address = out_.name(own_address(device_names_[path->device], *path));
    event.peer_address = out_.name(peer_address(*path));
  }
  out_.emit(event);
}

void Translator::on(const ConnectedRecord& record) {
  const Path& path = record.path;
  out_.emit(QpConnected{ObjectId{record.object}, out_.name(own_address(device_names_[path.device], path)),
                        path.peer_number, out_.name(peer_address(path))});
  hangs_.connected(ProcessId{record.head.process}, ObjectId{record.object});
}

void Translator::on(const EnteredRecord& record) {
  const Api api = record.head.api;
  calls_.push_back({{.thread = thread_of(record.head),
                     .call = api == Api::rdma_disconnect_         ? Call::disconnect
                             : row_of(api).action == Action::wait ? Call::wait_for_acks
                                                                  : Call::destroy,
                     .object = ObjectId{record.object},
                     .stack = stack(record.stack),
                     .since = out_.now(),
                     .process = ProcessId{record.head.process},
                     .unacked = record.unacked,
                     .event_kind = record.event_kind,
                     .event_stack = record.unacked != 0 ? stack(record.event_stack) : StackId::none}});
}

void Translator::on(const ReturnedRecord& record) {
  const ThreadId thread = thread_of(record.head);
  const auto found =
      std::find_if(calls_.rbegin(), calls_.rend(), [&](auto& c) { return c.entry.thread == thread; });
  if (found == calls_.rend()) return;
  const OpenCall call = *found;
  calls_.erase(std::next(found).base());
  if (call.announced) out_.emit(CallReturned{call.entry.thread});
  if (call.entry.call == Call::disconnect && record.error == 0)
    out_.emit(CmStateChanged{call.entry.object, CmState::disconnected});
  if (call.entry.call != Call::destroy) return;
  if (record.error == 0) hangs_.remove(call.entry.process, call.entry.object);
  if (record.error == 0) return out_.emit(Released{call.entry.object, call.entry.stack});
  out_.emit(DestroyRefused{call.entry.object, call.entry.stack, record.error});
}

void Translator::on(const MisusedRecord& record) {
  out_.emit(HandleMisused{.process = ProcessId{record.head.process},
                          .misuse = record.misuse,
                          .object = ObjectId{record.object},
                          .resource = record.head.resource,
                          .stack = stack(record.stack),
                          .created = stack(record.created_stack),
                          .destroyed = stack(record.destroyed_stack)});
}

void Translator::on(const AnomalyRecord& record) {
  out_.emit(AnomalySeen{ProcessId{record.head.process}, record.anomaly, ObjectId{record.object},
                        ObjectId{record.other}, record.head.resource, stack(record.stack),
                        stack(record.other_created), stack(record.other_ended), record.numbers.value,
                        record.numbers.limit, record.numbers.detail, record.vendor_error});
}

void Translator::on(const CountsRecord& record) {
  hangs_.counted(record);
  out_.emit(QueueCounted{.qp = ObjectId{record.object},
                         .sends = {record.sends[0], record.sends[1], record.sends[2]},
                         .receives = {record.receives[0], record.receives[1], record.receives[2]},
                         .signaled = record.signaled,
                         .has_srq = record.has_srq,
                         .self_polled = true,
                         .sends_exact = record.is_exact,
                         .receives_exact = record.is_exact,
                         .in_error = record.in_error});
}

void Translator::on(const GapRecord& record) {
  relies_on_snapshot_ |= record.gap == Gap::deep_bind;
  out_.emit(describe_gap(record.gap, record.head.resource,
                         user_owner(names_.stack(stack(record.stack)), Resource::other)));
}

}  // namespace rdmasan::user
