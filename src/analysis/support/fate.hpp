#pragma once

#include "analysis/ledger/ledger.hpp"

// What the evidence says of a kernel object that is still alive. `leak` and `still-live` divide these between
// them, and the wait for pending releases asks the same question.
namespace rdmasan {

// An owner that released something more recently than this may be in the middle of a teardown.
inline constexpr Time quiet_period = std::chrono::seconds(2);

enum class Fate : std::uint8_t {
  not_judged,  // it rightly stays, another rule has it, or its release may be among lost events
  outlived_device,
  outlived_module,
  outlived_qp,  // an rw context
  outlived_cm_id,
  outlived_connections,
  release_pending,
  in_use,  // by a connection that is still up
  unproven,
};

// Whether the object's release may be held up by that teardown call: it is of the same owner and device, or
// the call removes its device, or unloads its owner or its driver.
bool may_wait_for(const Object& object, const CallEntered& call, const Ledger& ledger);
// Whether there is such a call that has lasted this long.
bool is_behind_teardown(const Object& object, Time blocked_for, const Ledger& ledger);

// As if the wait for pending releases ended now.
Fate fate_of(const Object& object, const Ledger& ledger);
bool is_leak(Fate fate, const Ledger& ledger);

enum class Wait : std::uint8_t { no_longer, until_quiet, as_long_as_allowed };

// Whether more waiting could still change the verdict. Elapsed time is no proof, so whatever would be called
// a leak of an ended connection gets all the time that the user allows.
Wait wait_needed(const Ledger& ledger);

}  // namespace rdmasan
