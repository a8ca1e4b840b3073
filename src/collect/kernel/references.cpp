#include "collect/kernel/references.hpp"

#include <algorithm>

namespace rdmasan::kernel {

void References::taken(const record& head, Created object) {
  object.object = out_.new_object();
  Referenced& referenced = by_address_[head.subject.address];
  referenced.device = head.device;
  referenced.references.push_back({object.object, head.value, head.thread});
  out_.emit(object);
}

// A put does not say which reference it drops. The likeliest is the newest of its module and its thread. If
// the module has none, then another module has handed it one.
void References::put(const record& head) {
  const auto entry = by_address_.find(head.subject.address);
  if (entry == by_address_.end()) return;
  std::vector<Reference>& references = entry->second.references;
  const auto likeliest = std::ranges::max_element(references, {}, [&](const Reference& reference) {
    return std::tuple(reference.module == head.value, reference.thread == head.thread, reference.object);
  });
  out_.emit(Released{likeliest->object});
  references.erase(likeliest);
  if (references.empty()) by_address_.erase(entry);
}

void References::correct(const Count& count) {
  for (auto& [address, referenced] : by_address_) keep_oldest(referenced, count(address, referenced.device));
  std::erase_if(by_address_, [](const auto& entry) { return entry.second.references.empty(); });
}

void References::device_removed(std::uint64_t device) {
  if (auto entry = by_address_.extract(device)) keep_oldest(entry.mapped(), 0);
}

void References::keep_oldest(Referenced& referenced, int count) {
  for (auto& references = referenced.references; std::ssize(references) > std::max(count, 0);
       references.pop_back())
    out_.emit(Released{references.back().object});
}

}  // namespace rdmasan::kernel
