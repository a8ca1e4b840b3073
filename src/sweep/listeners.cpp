#include "sweep/listeners.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "rdma/netlink.hpp"

namespace rdmasan::sweep {

std::set<std::string> listeners() {
  constexpr std::size_t state_column = 3, inode_column = 9;
  std::set<std::string> found;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    const std::string text = try_read_file(table).value_or("");
    for (const std::string_view line : split(text, '\n')) {
      std::vector<std::string_view> columns = split(line, ' ');
      std::erase(columns, "");
      if (columns.size() > inode_column && columns[state_column] == "0A")
        found.emplace(columns[inode_column]);
    }
  }
  if (!fs::exists("/sys/class/infiniband")) return found;
  try {
    Netlink netlink;
    for (const ListedDevice& device : netlink.devices()) {
      for (const auto& id :
           netlink.objects(device.index, Resource::cm_id).value_or(std::vector<ListedObject>())) {
        if (id.listening) found.insert(fmt::format("{}/{}", device.index, id.number));
      }
    }
  } catch (const Failure&) {
    // Without netlink, the wait for an RDMA server simply lasts as long as it may.
  }
  return found;
}

}  // namespace rdmasan::sweep
