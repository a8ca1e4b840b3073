#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>

#include "model/resource.hpp"

namespace rdmasan::user {

using KernelCounts = std::map<std::pair<pid_t, Resource>, std::uint64_t>;

// How many objects RDMA netlink lists for each process that descends from this one. Objects whose creating
// thread has ended have no pid there, so these are lower bounds. Empty on a kernel without RDMA, and nothing
// where that socket is forbidden, as in some containers. Throws if a dump fails.
std::optional<KernelCounts> count_descendants_objects();

std::uint64_t thread_count(pid_t process);

}  // namespace rdmasan::user
