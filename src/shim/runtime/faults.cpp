#include "shim/runtime/faults.hpp"

#include <algorithm>

#include "shim/runtime/channel.hpp"
#include "shim/runtime/libraries.hpp"
#include "shim/runtime/stacks.hpp"

namespace rdmasan::shim {

bool should_fail(Api api, const void* caller) {
  Shared& shared = *session();
  const Api family = family_of(api);
  const auto aims_here = [&](const Fault& fault) { return fault.ordinal != 0 && fault.api == family; };
  if (row_of(api).failure == FailsWith::never ||
      !(shared.lists_sites || std::ranges::any_of(shared.faults, aims_here)))
    return false;
  if (is_in_rdma_core(caller)) return false;
  const std::uint64_t ordinal = shared.calls[static_cast<std::size_t>(family)].fetch_add(1, relaxed) + 1;
  const bool fails = std::ranges::any_of(
      shared.faults, [&](const Fault& f) { return aims_here(f) && f.ordinal == ordinal; });
  if (fails || (shared.lists_sites && ordinal <= max_calls_listed)) {
    send(FallibleRecord{.stack = current_stack(family), .ordinal = ordinal, .was_failed = fails});
  }
  return fails;
}

Word failure_of(const ApiRow& row, int error) {
  errno = error;
  return row.failure == FailsWith::null ? 0 : row.failure == FailsWith::error_number ? error : -1;
}

}  // namespace rdmasan::shim
