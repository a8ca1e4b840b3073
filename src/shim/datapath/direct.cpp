#include "shim/datapath/direct.hpp"

#include "shim/datapath/queues.hpp"

namespace rdmasan::shim {

Word pass_direct(const Invocation& call) {
  has_unseen_keys.store(true, relaxed);
  emit_gap(Gap::direct_keys);
  return call.forward();
}

}  // namespace rdmasan::shim
