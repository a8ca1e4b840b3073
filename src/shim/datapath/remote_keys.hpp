#pragma once

#include "shim/abi/queue_state.hpp"
#include "shim/datapath/regions.hpp"

// Both ends of the session's table of stale remote keys: MRs are listed in it, and posts are checked against
// it.
namespace rdmasan::shim {

// This is set before the first queue exists.
inline constinit StaleKeys* stale_keys = nullptr;

// Lists the region's key if some of its range must not be used, and otherwise withdraws it.
void list_remote_key(Region& region);
void withdraw_remote_key(Region& region);

[[gnu::always_inline]] inline bool may_be_stale(std::uint32_t remote_key) {
  return stale_keys->keys[StaleKeys::place_of(remote_key)].load(relaxed) == ~remote_key;
}

// Another device may have the same key, so the rule checks that the QP's peer has this MR.
void check_remote_range(Queue& queue, const RemoteRange& range, Api api);

}  // namespace rdmasan::shim
