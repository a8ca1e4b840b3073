#pragma once

#include <cstdint>
#include <string_view>

// Why verbs and work requests fail. `run` and `explain` share these words.
namespace rdmasan {

inline constexpr std::string_view memlock_remedy =
    "raise the limit on locked memory: `ulimit -l unlimited`, LimitMEMLOCK=infinity for a service, or "
    "`--ulimit memlock=-1` for Docker; a launcher's daemon passes its own limit on to the job";

// Returns why that verb usually fails with that errno, the commonest cause first, or nothing. The limit on
// locked memory is left out, because `run` measures it.
std::string_view usual_causes(std::string_view verb, int error);

// Returns whether the limit on locked memory could have made that verb fail so. An error of 0 is unknown.
bool may_lack_locked_memory(std::string_view verb, int error);

struct CompletionStatus {
  std::string_view name;  // without "IBV_WC_"
  std::string_view likely_cause;
  bool may_be_peers = false;
};

// The kernel's statuses have the same numbers as those of libibverbs.
const CompletionStatus& completion_status(std::uint64_t code);

}  // namespace rdmasan
