#pragma once

#include "analysis/ledger/connections.hpp"
#include "analysis/ledger/names.hpp"

namespace rdmasan {

// Who should release the object, which is not always who made the call.
NameId owner_of(const Created& event, const Connections::LiveParents& parents, const Names& names);

}  // namespace rdmasan
