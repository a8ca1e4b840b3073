#include "shim/datapath/regions.hpp"

#include "shim/datapath/pinned.hpp"
#include "shim/datapath/remote_keys.hpp"

namespace rdmasan::shim {
namespace {

Pool<Region> region_pool;

void unindex(Region& region) {
  if (std::exchange(region.indexed, false)) regions.erase(&region);
}

// A provider may reuse the key of a deregistered MR, and then the new region replaces the old one.
void index_region(Region& region, const ibv_mr& mr) {
  const std::uint64_t key = key_in(region.mr->device, mr.lkey);
  if (Region* holder = regions.find(key)) unindex(*holder);
  region.indexed = regions.insert(&region, key);
  region.remote_key = mr.rkey;
}

void set_access(Region& region, Word access) {
  region.writable = (access & IBV_ACCESS_LOCAL_WRITE) != 0;
  region.is_remote =
      (access & (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) != 0;
}

}  // namespace

void add_region(Handle& handle, const ibv_mr& mr, const std::optional<Registration>& given) {
  const RegionsGuard locked;
  Region* region = region_pool.take();
  if (region == nullptr) return;
  region->mr = &handle;
  region->pd = mr.pd->handle;
  // Of an imported or null MR only the key is known, so every range and access is allowed.
  set_access(*region, given ? given->access : Word{IBV_ACCESS_LOCAL_WRITE});
  region->length = given ? mr.length : ~std::uint64_t{0};
  region->start = given && (given->access & IBV_ACCESS_ZERO_BASED) == 0 ? given->iova : 0;
  pin(*region, given && given->pins() ? *given->host_memory : 0);
  index_region(*region, mr);
  set_health(*region, Health::valid);
  handle.detail.store(region, std::memory_order_release);
}

void change_region(Handle& handle, const Invocation& rereg) {
  auto* region = static_cast<Region*>(handle.detail.load(relaxed));
  if (region == nullptr) return;
  const auto& [mr, flags, pd, address, length, access] = rereg.arguments;
  const RegionsGuard locked;
  Health health = region->health.load(relaxed);
  withdraw_remote_key(*region);
  if ((flags & IBV_REREG_MR_CHANGE_PD) != 0) region->pd = as<ibv_pd>(pd)->handle;
  if ((flags & IBV_REREG_MR_CHANGE_ACCESS) != 0) set_access(*region, access);
  if ((flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0) {
    const bool was_pinned = region->memory != 0;
    unpin(*region);
    region->start = address;
    region->length = length;
    health = Health::valid;
    pin(*region, was_pinned ? address : 0);
  }
  unindex(*region);
  index_region(*region, *as<ibv_mr>(mr));
  set_health(*region, health);
}

void retire_region(Region& region) {
  const RegionsGuard locked;
  set_health(region, Health::deregistered);
  unpin(region);
}

void drop_region(Region& region) {
  retire_region(region);
  const RegionsGuard locked;
  unindex(region);
  region_pool.give(&region);
}

}  // namespace rdmasan::shim
