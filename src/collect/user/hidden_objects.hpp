#pragma once

#include <map>
#include <string_view>

#include "rdma/netlink.hpp"

// Some providers make kernel objects for themselves without a verb, so the shim rightly never sees those.
namespace rdmasan::user {

using Listing = std::map<Resource, std::vector<ListedObject>>;  // lacks the kinds that the kernel cannot list

// Removes every object that may be such a one, and the contexts. `driver` is that of the device's PCI
// function.
void drop_hidden_objects(std::string_view driver, Listing& listing);

}  // namespace rdmasan::user
