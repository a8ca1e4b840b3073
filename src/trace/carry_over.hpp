#pragma once

#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "model/event.hpp"

namespace rdmasan::trace {

// Keeps the events that a later piece of a trace must repeat, so that it can be read alone.
class CarryOver : public EventSink {
 public:
  void accept(const Event& event) override;

  // Gives `sink` the opening of the next piece, whose last event is its only Tick. It reads like the start of
  // a session that finds the live objects there already, but knows their stacks.
  void open_next_piece(EventSink& sink);

 private:
  struct Live {
    Created created;
    std::vector<EventPayload> changes;  // the latest of each type
  };

  void on(const SessionStarted& event) { start_ = event; }
  void on(const NameDefined& event) { definitions_.emplace_back(event); }
  void on(const StackDefined& event) { definitions_.emplace_back(event); }
  void on(const DeviceDescribed& event);
  void on(const DeviceFreed& event) { devices_.erase(event.device); }
  void on(const ProcessStarted& event) { processes_[event.process] = event; }
  void on(const ProcessEnded& event) { processes_.erase(event.process); }
  void on(const Created& event) { objects_[event.object] = {event}; }
  void on(const Bound& event) { change(event.object, event); }
  void on(const CmStateChanged& event) { change(event.object, event); }
  void on(const QpConnected& event) { change(event.qp, event); }
  void on(const Released& event) { objects_.erase(event.object); }
  void on(const CallEntered& event) { calls_[event.thread].push_back(event); }
  void on(const CallReturned& event);
  void on(const Lost& event);
  void on(const Unchecked& event) { gaps_.emplace(event.what, event.spoils_verdict, event.subject); }
  void on(const CommandEnded& event) { stages_.emplace_back(event); }
  void on(const SettlingBegan& event) { stages_.emplace_back(event); }
  void on(const TestBegan& event) { test_ = event; }
  void on(const auto&) {}

  void change(ObjectId object, const EventPayload& what);
  bool is_gone(ProcessId process) const {
    return process != ProcessId::none && !processes_.contains(process);
  }

  Time now_{};
  SessionStarted start_;
  std::vector<EventPayload> definitions_, stages_;
  std::map<DeviceId, DeviceDescribed> devices_;
  std::map<ProcessId, ProcessStarted> processes_;
  std::map<ObjectId, Live> objects_;
  std::map<ThreadId, std::vector<CallEntered>> calls_;
  std::set<std::tuple<std::string, bool, std::string>> gaps_;
  std::optional<TestBegan> test_;
  bool has_lost_events_ = false;
};

}  // namespace rdmasan::trace
