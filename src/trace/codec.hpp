#pragma once

#include <map>
#include <optional>

#include "model/event.hpp"

// Turns events into records and back. docs/formats.md describes the records, and how they may grow.
namespace rdmasan::trace {

// A record whose type has this number or a higher one may show a bug, but never disproves a finding.
inline constexpr std::uint64_t first_additive_type = 1000;

// Times and most object ids are stored as differences from these values.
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

// Counts of records, by a phrase such as "of type 40".
using RecordCounts = std::map<std::string, std::uint64_t>;

// Skips what only a newer release knows. A skipped record that could disprove a finding becomes a `Lost`.
class Decoder {
 public:
  // Returns false if the block is malformed. The sink has then received the records before the fault.
  [[nodiscard]] bool decode(std::string_view block, EventSink& sink);
  // Emits one `Unchecked` for each kind of thing that was skipped. Call it once, after the last block.
  void report_skipped(EventSink& sink) const;

 private:
  Previous previous_;
  RecordCounts skipped_;
  RecordCounts with_unknown_fields_;
  std::optional<Time> last_loss_;
  bool is_unknown_session_ = false;
};

}  // namespace rdmasan::trace
