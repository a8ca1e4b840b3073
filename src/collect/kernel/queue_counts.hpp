#pragma once

#include <chrono>

#include "collect/kernel/bpf/in_place.h"
#include "model/event.hpp"

namespace rdmasan::kernel {

// `origin` and `last_blind_spot` are in the kernel's nanoseconds.
QueueCounted counts_of(ObjectId qp, const queue& counted, std::uint64_t last_blind_spot,
                       std::chrono::nanoseconds origin);

}  // namespace rdmasan::kernel
