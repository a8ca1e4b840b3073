#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

#include "model/event.hpp"

namespace rdmasan {

// A collector emits its events through this class. It hands out ids, defines each name and stack once, and
// keeps time from running backwards when events come from several CPUs.
class Emitter {
 public:
  explicit Emitter(EventSink& sink) : sink_(sink) {}

  void advance(Time time) { now_ = std::max(now_, time); }
  Time now() const { return now_; }
  void emit(EventPayload what) { sink_.accept({now_, std::move(what)}); }

  ObjectId new_object() { return ObjectId{++objects_}; }
  DeviceId new_device() { return DeviceId{++devices_}; }
  NameId name(std::string_view text);
  StackId stack(const Stack& frames);

 private:
  EventSink& sink_;
  Time now_{};
  std::uint64_t objects_ = 0;
  std::uint32_t devices_ = 0;
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, NameId> names_;
  std::unordered_map<std::string, StackId> stacks_;  // by a text that takes less room than the frames
};

}  // namespace rdmasan
