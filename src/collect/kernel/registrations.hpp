#pragma once

#include <unordered_map>

#include "collect/kernel/bpf/records.h"
#include "model/emitter.hpp"

namespace rdmasan::kernel {

// Emits what modules have registered with the RDMA core as objects.
class Registrations {
 public:
  explicit Registrations(Emitter& out) : out_(out) {}

  // `object` is complete but for its id.
  void add(const record& head, Created object) {
    Entry& entry = entries_[head.subject.address];
    // An ib_cm id may be seen both when it is made and when it replies. If the module is another, then the
    // last one has left its registration behind, and the new one was loaded at its address.
    if (entry.module == head.value) return;
    object.object = out_.new_object();
    entry = {object.object, head.value};
    out_.emit(object);
  }
  void remove(const record& head, StackId stack) {
    if (const auto entry = entries_.extract(head.subject.address))
      out_.emit(Released{entry.mapped().object, stack});
  }

 private:
  struct Entry {
    ObjectId object{};
    std::int64_t module = NO_MODULE;
  };

  Emitter& out_;
  std::unordered_map<std::uint64_t, Entry> entries_;
};

}  // namespace rdmasan::kernel
