#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace rdmasan {

// Traces store these numbers: add at the end.
enum class Resource : std::uint8_t {
  unknown,
  other,
  context,
  pd,
  cq,
  cq_share,
  qp,
  mr,
  srq,
  ah,
  xrcd,
  wq,
  cm_id,
  comp_channel,
  event_channel,
  mw,
  flow,
  flow_action,
  rwq_ind_table,
  td,
  dm,
  counters,
  rw_ctx,
  gid
};

inline constexpr std::size_t resource_count = static_cast<std::size_t>(Resource::gid) + 1;

// How many of each kind.
using Tally = std::array<std::uint64_t, resource_count>;

struct ResourceInfo {
  std::string_view id;  // as in the JSON report
  std::string_view noun;
  std::string_view short_noun;
  std::string_view kernel_release;
  std::string_view user_release;
  int blame;  // of two related objects that are left behind, the higher one is the cause
};

const ResourceInfo& info(Resource resource);

}  // namespace rdmasan
