#pragma once

#include "trace/codec.hpp"

namespace rdmasan {

struct Recorder : EventSink {
  void accept(const Event& event) override { events.push_back(event); }
  std::vector<Event> events;
};

inline std::string encoded(const std::vector<Event>& events) {
  trace::Encoder encoder;
  std::string block;
  for (const Event& event : events) encoder.append(event, block);
  return block;
}

}  // namespace rdmasan
