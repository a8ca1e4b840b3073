#include "shim/datapath/remote_keys.hpp"

#include "shim/datapath/anomalies.hpp"

namespace rdmasan::shim {

void list_remote_key(Region& region) {
  const Health health = region.health.load(relaxed);
  const bool is_stale = health == Health::freed || health == Health::unmapped;
  const bool is_too_long = health == Health::valid && region.safe_length < region.length;
  if (!region.is_remote || !(is_stale || is_too_long)) return withdraw_remote_key(region);
  // A forked child gives up only its own copy of the memory.
  if (region.mr->process != process_id.load(relaxed)) return;
  StaleKeys& table = session()->stale_keys;
  const std::size_t place = StaleKeys::place_of(region.remote_key);
  const std::uint32_t version = table.versions[place].fetch_or(1, std::memory_order_acquire);
  if (version % 2 != 0) return withdraw_remote_key(region);
  table.entries[place] = {
      region.mr->id,   region.start, region.safe_length, region.stale, region.mr->created_stack,
      region.was_freed};
  table.keys[place].store(~region.remote_key, relaxed);
  table.versions[place].store(version + 2, std::memory_order_release);
  region.is_listed = true;
}

void withdraw_remote_key(Region& region) {
  if (!std::exchange(region.is_listed, false) || region.mr->process != process_id.load(relaxed)) return;
  std::uint32_t listed = ~region.remote_key;
  session()->stale_keys.keys[StaleKeys::place_of(region.remote_key)].compare_exchange_strong(listed, 0);
}

void check_remote_range(Queue& queue, const RemoteRange& range, Api api) {
  if (range.length == 0 || ~range.key == 0 || !may_be_stale(range.key)) return;
  const std::size_t place = StaleKeys::place_of(range.key);
  std::atomic<std::uint32_t>& current_version = stale_keys->versions[place];
  const std::uint32_t version = current_version.load(std::memory_order_acquire);
  const StaleKeys::Entry entry = stale_keys->entries[place];
  const bool is_still_listed = may_be_stale(range.key);
  // Unlike a load, this cannot overtake the copy.
  if (version % 2 != 0 || version != current_version.fetch_add(0, std::memory_order_acq_rel) ||
      !is_still_listed)
    return;

  const std::uint64_t offset = range.address - entry.start;
  AnomalyRecord record{.other = entry.mr, .other_created = entry.created_stack};
  if (const StaleRanges::Range* stale = entry.stale.find(offset, offset + range.length)) {
    record.anomaly = Anomaly::stale_remote_key;
    record.numbers = StaleMemory{entry.was_freed}.pack();
    record.other_ended = stale->stack;
  } else if (entry.stale.empty() && outruns_block(offset, range.length, entry.block_size)) {
    record.anomaly = Anomaly::remote_beyond_block;
    record.numbers = SgeRange{static_cast<std::int64_t>(offset), range.length, entry.block_size}.pack();
  } else {
    return;
  }
  record.head.resource = Resource::mr;
  emit_anomaly(queue, api, record);
}

}  // namespace rdmasan::shim
