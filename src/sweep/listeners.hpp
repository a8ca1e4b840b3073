#pragma once

#include <set>
#include <string>

namespace rdmasan::sweep {

// Lists the machine's listening TCP sockets and cm_ids. A new one shows that a server is ready.
std::set<std::string> listeners();

}  // namespace rdmasan::sweep
