#pragma once

#include <deque>
#include <unordered_map>

#include "model/event.hpp"

namespace rdmasan::kernel {

// Remembers what was at each address, so that a use of a destroyed object can be given its stacks.
class Graveyard {
 public:
  struct Tenant {
    ObjectId object{};
    Resource resource{};
    StackId created{};
    StackId destroyed{};
    bool is_dead = false;
  };

  void created(std::uint64_t address, const Created& object) {
    // The kernel guards the handles of processes itself.
    if ((object.traits & trait::of_process) != 0) {
      tenants_.erase(address);
    } else {
      tenants_[address] = {object.object, object.resource, object.stack};
    }
  }

  void released(std::uint64_t address, ObjectId object, StackId stack) {
    const auto entry = tenants_.find(address);
    if (entry == tenants_.end() || entry->second.object != object) return;
    entry->second.destroyed = stack;
    entry->second.is_dead = true;
    dead_.emplace_back(address, object);
    if (dead_.size() <= max_dead) return;
    const auto oldest = tenants_.find(dead_.front().first);
    if (oldest != tenants_.end() && oldest->second.object == dead_.front().second) tenants_.erase(oldest);
    dead_.pop_front();
  }

  // Returns the last object that had the address, whether it is dead or alive, or null.
  const Tenant* at(std::uint64_t address) const {
    const auto entry = tenants_.find(address);
    return entry == tenants_.end() ? nullptr : &entry->second;
  }

 private:
  static constexpr std::size_t max_dead = 4096;

  std::unordered_map<std::uint64_t, Tenant> tenants_;
  std::deque<std::pair<std::uint64_t, ObjectId>> dead_;
};

}  // namespace rdmasan::kernel
