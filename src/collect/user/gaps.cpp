#include "collect/user/gaps.hpp"

#include <fmt/core.h>

namespace rdmasan::user {

using shim::Gap;

Unchecked describe_gap(Gap gap, Resource resource, std::string_view caller) {
  const std::string who(caller.empty() ? "the program" : caller);
  switch (gap) {
    case Gap::unknown_handle:
      return {"{} that were made by a direct verb, or by another call that rdmasan does not wrap", false,
              fmt::format("{}s", info(resource).noun)};
    case Gap::direct_queue:
      return {fmt::format("the work on those {}s that {{}} can drive through direct verbs",
                          info(resource).short_noun),
              false, who};
    case Gap::direct_keys:
      return {"dead and unknown lkeys on those PDs where {} can make keys through direct verbs", false, who};
    case Gap::anonymous_completions:
      return {"the queues of a shared extended CQ without IBV_WC_EX_WITH_QP_NUM"};
    case Gap::unmap_looked_up:
      return {
          "memory that is unmapped through a pointer from dlsym; registration caches fetch one only to patch "
          "it"};
    case Gap::deep_bind: return {"calls from a library that was opened with RTLD_DEEPBIND or dlmopen"};
    case Gap::out_of_memory: break;
  }
  return {"some objects, because the program ran out of memory", true};
}

}  // namespace rdmasan::user
