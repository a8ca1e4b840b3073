#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "model/resource_table.h"

namespace rdmasan {

#define RDMASAN_RESOURCE_ID(id, ...) id,
enum class Resource : std::uint8_t { RDMASAN_RESOURCES(RDMASAN_RESOURCE_ID) };

struct ResourceInfo {
  std::string_view id;  // as in the JSON report
  std::string_view noun;
  std::string_view short_noun;
  std::string_view kernel_release;  // the call that releases such an object in the kernel, for hints
  std::string_view user_release;    // and the usual call in a program; see also `user_release_of`
  int blame;  // of two related objects that are left behind, the higher one is the cause
};

#define RDMASAN_INFO(id, ...) ResourceInfo{#id, __VA_ARGS__},
inline constexpr std::array resource_table{RDMASAN_RESOURCES(RDMASAN_INFO)};
inline constexpr std::size_t resource_count = resource_table.size();
static_assert(resource_count <= 64, "the shim keeps a set of kinds in one word");

constexpr const ResourceInfo& info(Resource resource) {
  const auto index = static_cast<std::size_t>(resource);
  return resource_table[index < resource_count ? index : 0];
}

// The RDMA core calls back into the module that has registered such an object.
constexpr bool is_registration(Resource resource) {
  return resource == Resource::event_handler || resource == Resource::client ||
         resource == Resource::mad_agent || resource == Resource::ib_cm_id;
}
// In the ledger, such an object stands for one reference that a module holds.
constexpr bool is_reference(Resource resource) {
  return resource == Resource::device || resource == Resource::gid;
}
constexpr bool is_made_by_verb(Resource resource) {
  return !is_registration(resource) && !is_reference(resource);
}

// A count of objects for each kind of resource.
using Tally = std::array<std::uint64_t, resource_count>;

}  // namespace rdmasan
