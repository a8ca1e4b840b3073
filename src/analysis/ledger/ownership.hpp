#pragma once

#include "analysis/ledger/connections.hpp"
#include "analysis/ledger/names.hpp"

namespace rdmasan {

// Returns the module that should release a kernel object, which is not always the one that made the call.
NameId owner_of(const Created& event, const Connections::LiveParents& parents, const Names& names);

}  // namespace rdmasan
