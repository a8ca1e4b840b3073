#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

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
  stall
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
  bool has_header = false;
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
