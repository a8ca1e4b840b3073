#pragma once

#include <chrono>

#include "collect/kernel/bpf/in_place.h"
#include "model/event.hpp"

namespace rdmasan::kernel {

// `origin` and `last_missed_kprobe_ns` are in the kernel's nanoseconds.
QueueCounted counts_of(ObjectId qp, const queue& counted, std::uint64_t last_missed_kprobe_ns,
                       std::chrono::nanoseconds origin);

}  // namespace rdmasan::kernel
