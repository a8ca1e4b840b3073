#pragma once

#include "base/unique_fd.hpp"
#include "explain/explainer.hpp"
#include "model/emitter.hpp"

namespace rdmasan::kernel {

// Follows the kernel's log from now on, and passes on the lines of its reports and their context.
class Kmsg {
 public:
  explicit Kmsg(Emitter& emitter);

  void poll();

 private:
  void take(std::string_view record);

  Emitter& emitter_;
  UniqueFd fd_;
  explain::Explainer sieve_{explain::Origin::own_session};
};

}  // namespace rdmasan::kernel
