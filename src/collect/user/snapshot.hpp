#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <span>

#include "model/resource.hpp"

namespace rdmasan::user {

using KernelCounts = std::map<std::pair<pid_t, Resource>, std::uint64_t>;

// Listing a neighbour's many objects is slow. So a quick search leaves out each device on which only
// strangers have a context, and the MRs of each on which only strangers have a PD.
enum class Search { quick, whole };

// Counts the objects that RDMA netlink lists for each descendant of this process, and for `guests` and
// theirs. These are lower bounds, as an object whose creating thread has ended has no pid. The map is empty
// on a kernel without RDMA, and absent where the socket is forbidden, as in some containers. Throws if a dump
// fails.
std::optional<KernelCounts> count_descendants_objects(std::span<const pid_t> guests, Search search);

std::uint64_t thread_count(pid_t process);

}  // namespace rdmasan::user
