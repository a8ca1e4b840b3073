#pragma once

#include "base/unique_fd.hpp"
#include "explain/explainer.hpp"
#include "model/emitter.hpp"

namespace rdmasan::kernel {

// Follows the kernel's log from now on, and emits the lines of warnings and oopses, with their context.
class Kmsg {
 public:
  explicit Kmsg(Emitter& emitter);

  void poll();

 private:
  void read_record(std::string_view record);

  Emitter& emitter_;
  UniqueFd fd_;
  explain::Explainer filter_{explain::Origin::own_session};
};

}  // namespace rdmasan::kernel
