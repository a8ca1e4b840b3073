#pragma once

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
  cm_id
};

inline constexpr std::size_t resource_count = static_cast<std::size_t>(Resource::cm_id) + 1;

struct ResourceInfo {
  std::string_view id;  // as in the JSON report
  std::string_view noun;
  std::string_view short_noun;
  std::string_view kernel_release;
  int blame;  // of two related objects that are left behind, the higher one is the cause
};

const ResourceInfo& info(Resource resource);

}  // namespace rdmasan
