#pragma once

#include "analysis/ledger/ledger.hpp"

// The fate of a kernel object that is still alive is what the evidence says about it. `leak` and `still-live`
// each report some of the fates, and the wait for pending releases goes by them too.
namespace rdmasan {

// An owner that released something more recently than this may be in the middle of a teardown.
inline constexpr Time quiet_period = std::chrono::seconds(2);

enum class Fate : std::uint8_t {
  not_judged,  // the object is meant to stay, another rule reports it, or its release may have been lost
  outlived_device,
  outlived_module,
  outlived_qp,  // only an rw context can have this fate
  outlived_cm_id,
  outlived_connections,  // its owner has no connection left on that device
  release_pending,
  in_use,  // a connection that is still up may be using it
  unproven,
};

// A teardown call may hold up an object's release if it is a call on the same owner's objects on the same
// device, or if it removes the object's device, or unloads its owner or its driver.
bool may_wait_for(const Object& object, const CallEntered& call, const Ledger& ledger);
// Returns whether a call that may hold up the object's release has been blocked for that long.
bool is_behind_teardown(const Object& object, Time blocked_for, const Ledger& ledger);

// Judges the object as if the wait for pending releases ended now.
Fate fate_of(const Object& object, const Ledger& ledger);
bool is_leak(Fate fate, const Ledger& ledger);

// Returns whether some driver's memory has outlived its object so briefly that a deferred free may yet come.
bool driver_may_still_free(const Ledger& ledger);

enum class Wait : std::uint8_t { no_longer, until_quiet, as_long_as_allowed };

// Says whether more waiting could still change the verdict. Elapsed time is no proof, so an object that would
// be called a leak only because its connection has ended gets all the time that the user allows.
Wait wait_needed(const Ledger& ledger);

// Returns the references on a device that the call waits for, if it is that device's removal.
std::vector<const Object*> references_awaited(const CallEntered& call, const Ledger& ledger);

}  // namespace rdmasan
