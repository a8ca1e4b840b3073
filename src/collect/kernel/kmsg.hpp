#pragma once

#include "base/unique_fd.hpp"
#include "explain/explainer.hpp"
#include "model/emitter.hpp"

namespace rdmasan::kernel {

// Returns the name of the test that a line announces, such as "nvme/003", or nothing.
std::string_view test_named_in(std::string_view line);

// Follows the kernel's log from now on, and emits the lines of warnings and oopses, with their context.
// It also emits the markers that test suites write there.
class Kmsg {
 public:
  // `origin` is the session's start on the kernel's clock.
  Kmsg(Emitter& emitter, Time origin);

  void poll();

 private:
  Time now() const;
  void read_record(std::string_view record);

  Emitter& emitter_;
  Time origin_;
  Time last_poll_{};
  Time clock_offset_ = Time::max();
  UniqueFd fd_;
  explain::Explainer filter_{explain::Origin::own_session};
};

}  // namespace rdmasan::kernel
