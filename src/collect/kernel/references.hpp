#pragma once

#include <functional>
#include <map>
#include <vector>

#include "collect/kernel/bpf/records.h"
#include "model/emitter.hpp"

namespace rdmasan::kernel {

// Emits each reference that a module holds on a device or a GID table entry as an object.
class References {
 public:
  // Says how many references the modules can hold at most on an object of a device.
  using Count = std::function<int(std::uint64_t object, std::uint64_t device)>;

  explicit References(Emitter& out) : out_(out) {}

  // `object` is complete but for its id.
  void taken(const record& head, Created object);
  void put(const record& head);
  // Releases the references that the kernel's own counts have no room for, because their put was not seen.
  void correct(const Count& count);
  // Releases the references on a device whose removal has finished.
  void device_removed(std::uint64_t device);

 private:
  struct Reference {
    ObjectId object;
    std::int64_t module;
    ThreadId thread;
  };
  struct Referenced {
    std::uint64_t device = 0;
    std::vector<Reference> references;  // oldest first
  };

  void keep_oldest(Referenced& referenced, int count);

  Emitter& out_;
  std::map<std::uint64_t, Referenced> by_address_;
};

}  // namespace rdmasan::kernel
