#include "collect/user/hidden_objects.hpp"

#include <algorithm>

#include "base/ascii.hpp"

namespace rdmasan::user {
namespace {

// irdma serves the functions of Intel's network drivers. It and mthca allocate a PD with each context, and
// register the memory of every queue. A resized CQ or a page of AHs adds more MRs, so their number is not
// known.
constexpr const char* registering_queues = "ice i40e idpf iavf irdma* ib_mthca";

// libmlx5 registers a buffer of this size on each PD that has a QP for memory copies.
constexpr std::uint64_t mlx5_buffer_size = 64;

void drop_pd_of_each_context(Listing& listing) {
  std::vector<ListedObject>& pds = listing[Resource::pd];
  if (!listing.contains(Resource::context)) return pds.clear();
  for (const ListedObject& context : listing[Resource::context]) {
    const auto pd = std::ranges::find(pds, context.thread, &ListedObject::thread);
    if (pd != pds.end()) pds.erase(pd);
  }
}

}  // namespace

void drop_hidden_objects(std::string_view driver, Listing& listing) {
  if (fits_any(driver, registering_queues)) {
    drop_pd_of_each_context(listing);
    listing[Resource::mr].clear();
  }
  if (driver.starts_with("mlx5"))
    std::erase_if(listing[Resource::mr], [](const ListedObject& mr) { return mr.bytes == mlx5_buffer_size; });
  listing.erase(Resource::context);
}

}  // namespace rdmasan::user
