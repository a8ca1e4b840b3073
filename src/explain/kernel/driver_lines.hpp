#pragma once

#include <optional>
#include <string>

#include "explain/input/marks.hpp"
#include "explain/kernel/words.hpp"
#include "explain/operations.hpp"

// The lines in which a driver or a protocol complains without printing a stack.
namespace rdmasan::explain {

enum class Trouble : std::uint8_t {
  failed,    // the line does not say why
  probed,    // as `failed`, but libraries provoke it to find a device's limits
  rejected,  // as wrong
  busy,
  exhausted,
  timed_out,
  undrained,
  unanswered,  // by the peer
  unconnected,
  completion,
  overrun,
  dead,
  // These two only add to the report of a dead device.
  dead_detail,
  recovered
};

struct Complaint {
  std::string_view module;
  std::string device;
  std::string command;  // the firmware's name for the operation, if the line has one
  Operation operation;
  Trouble trouble = Trouble::failed;
  std::uint64_t code = 0;  // an errno, or the status of a completion. 0: the line has none
  std::string line;
  std::size_t length = 0;  // the words that it takes from the queue
};

class Patterns;
const Patterns& complaint_patterns();

// The complaint that is known by the first word and those around it.
std::optional<Complaint> read_complaint(const Words& words);

void add_complaint_marks(Marks& marks);

}  // namespace rdmasan::explain
