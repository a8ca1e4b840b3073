#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "explain/kernel/driver_lines.hpp"
#include "model/stack.hpp"

namespace rdmasan::explain {

enum class Kind : std::uint8_t {
  bare,  // a stack whose header is missing
  kmemleak,
  kmemleak_notice,
  restrack,
  warning,
  pool,
  gid_leak,
  slab,
  hung_task,
  slow_destroy,
  refcount_wait,
  oom,
  crash,
  stall,
  complaint,  // a driver's or a protocol's line
  // These two are no reports, but the context of those that follow.
  removal,
  boot
};

// What a report's own words say of its cause.
enum class Clue : std::uint8_t {
  none,
  failed_destroy,  // of the record's subject
  done_twice,      // something was freed, or taken off its list, for the second time
  underflow
};

struct Section {
  std::string role;
  Stack frames;  // those that the kernel vouched for
  bool was_announced = false;
};

struct TrackedObject {
  std::string type;
  std::string creator;
  bool is_user = false;
};

// "rpcrdma: removing device qedr1", which is no report, but may be the only clue to one.
struct Removal {
  std::string module;
  std::string device;
  std::optional<double> time;
};

// What one report of the kernel says, before any judgement.
struct Record {
  Kind kind = Kind::bare;
  std::uint64_t position = 0;  // of its first word in the log
  bool has_header = false;
  Clue clue = Clue::none;
  std::string title;
  std::string subject;                  // the address, task, cache, pool or device that the header names
  std::optional<std::uint64_t> number;  // its size, seconds, order or usage count
  std::optional<double> time;
  std::string task;
  std::string kernel;
  std::optional<Frame> site;             // where it warned or faulted
  std::vector<std::uint64_t> addresses;  // those of a fault that the kernel has no name for
  std::vector<Section> sections;
  Stack stale;  // frames marked with "?": they hint at the kind of report, never at an owner
  std::vector<TrackedObject> objects;
  std::optional<Removal> removal;
  std::optional<Complaint> complaint;
  std::string last_unloaded;       // the module that the kernel names so
  bool is_oops = false;            // it killed its task
  bool follows_oops = false;       // the kernel was tainted by an earlier one
  bool ran_nameless_code = false;  // it struck at an address among the modules' that has no name
  bool is_tangled = false;         // its lines are mixed with another report's, so its frames count as stale
  bool is_from_proc = false;
  bool has_end_marker = false;  // "end trace", which only a WARNING or an oops prints
  bool panicked = false;

  bool has_frames() const {
    for (const Section& section : sections) {
      if (!section.frames.empty()) return true;
    }
    return false;
  }
};

}  // namespace rdmasan::explain
