#include "trace/carry_over.hpp"

namespace rdmasan::trace {

void CarryOver::accept(const Event& event) {
  now_ = event.time;
  std::visit([this](const auto& what) { on(what); }, event.what);
}

void CarryOver::on(const DeviceDescribed& event) {
  DeviceDescribed& known = devices_.try_emplace(event.device, event).first->second;
  if (event.name != NameId::none) known.name = event.name;
  if (event.driver != NameId::none) known.driver = event.driver;
  known.completion_vectors = std::max(known.completion_vectors, event.completion_vectors);
}

void CarryOver::on(const CallReturned& event) {
  const auto entry = calls_.find(event.thread);
  if (entry == calls_.end()) return;
  entry->second.pop_back();
  if (entry->second.empty()) calls_.erase(entry);
}

void CarryOver::on(const Lost& event) {
  has_lost_events_ = true;
  std::erase_if(calls_,
                [&](const auto& entry) { return is_among(entry.second.back().process, event.processes); });
}

void CarryOver::change(ObjectId object, const EventPayload& what) {
  const auto entry = objects_.find(object);
  if (entry == objects_.end()) return;
  std::erase_if(entry->second.changes,
                [&](const EventPayload& older) { return older.index() == what.index(); });
  entry->second.changes.push_back(what);
}

void CarryOver::open_next_piece(EventSink& sink) {
  // What a process or a device has left behind was judged in the piece in which it ended.
  std::erase_if(objects_, [&](const auto& entry) {
    const Created& object = entry.second.created;
    return is_gone(object.process) || (object.device != DeviceId::none && !devices_.contains(object.device));
  });
  std::erase_if(calls_, [&](const auto& entry) { return is_gone(entry.second.back().process); });

  const auto emit = [&](EventPayload what) { sink.accept({now_, std::move(what)}); };
  ++start_.earlier_pieces;
  emit(start_);
  for (const EventPayload& definition : definitions_) emit(definition);
  for (const auto& [id, device] : devices_) emit(device);
  for (const auto& [id, process] : processes_) emit(process);
  for (const auto& [id, live] : objects_) {
    Created older = live.created;
    older.traits |= trait::preexisting;
    emit(older);
    for (const EventPayload& what : live.changes) emit(what);
  }
  if (has_lost_events_) emit(Lost{0, Time(), "an earlier piece of the trace has lost some"});
  for (const auto& [thread, calls] : calls_) {
    for (const CallEntered& call : calls) emit(call);
  }
  for (const EventPayload& stage : stages_) emit(stage);
  if (test_) emit(*test_);
  for (const auto& [what, spoils_verdict, subject] : gaps_) emit(Unchecked{what, spoils_verdict, subject});
  emit(Unchecked{"what happened before this piece of the trace; give `report` the earlier pieces too", true});
  emit(Tick{});
}

}  // namespace rdmasan::trace
