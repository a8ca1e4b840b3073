#pragma once

#include <string>
#include <string_view>

#include "model/event.hpp"

// Events as records. Times and object ids are stored as differences, so both ends keep a little state.
namespace rdmasan::trace {

struct Previous {
  Time time{};
  std::uint64_t object = 0;
};

class Encoder {
 public:
  void append(const Event& event, std::string& block);

 private:
  Previous previous_;
  std::string record_;
};

class Decoder {
 public:
  // False if the block is malformed. The records before the fault have been passed on.
  [[nodiscard]] bool decode(std::string_view block, EventSink& sink);

 private:
  Previous previous_;
};

}  // namespace rdmasan::trace
