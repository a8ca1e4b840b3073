#pragma once

#include <set>
#include <string>

namespace rdmasan::sweep {

// The machine's listening TCP sockets and cm_ids. A new one shows that a server is ready for its client.
std::set<std::string> listeners();

}  // namespace rdmasan::sweep
