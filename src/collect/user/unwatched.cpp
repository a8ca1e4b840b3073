#include "collect/user/unwatched.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace rdmasan::user {
namespace {

// Whatever reaches an RDMA device names /dev/infiniband or /sys/class/infiniband.
bool may_hold_rdma_code(const fs::path& program) {
  constexpr std::uintmax_t max_size_searched = 256 << 20;
  std::error_code ignored;
  const auto contents =
      fs::file_size(program, ignored) <= max_size_searched ? try_read_file(program) : std::nullopt;
  return !contents || contents->find("infiniband") != std::string::npos;
}

const char* cause_and_remedy(shim::Obstacle obstacle) {
  using enum shim::Obstacle;
  switch (obstacle) {
    case environment:
      return "started without rdmasan's LD_PRELOAD, RDMASAN_SESSION or RDMASAN_DOOR; pass them on";
    case user: return "runs as another user, who cannot reach rdmasan; give --share a folder that they can";
    case privileged:
      return "is set-uid, set-gid or has capabilities, and so ignores LD_PRELOAD; run it as a user who has "
             "those already";
    case name_space:
      return "started in another root or namespace, out of rdmasan's reach; mount a --share folder there";
    case static_link: return "is linked statically; link it with the shared libibverbs";
    default: return "is not a 64-bit program; build it as one";
  }
}

}  // namespace

Unchecked describe_unwatched(const fs::path& program, shim::Obstacle obstacle,
                             const std::vector<std::string>& allowed) {
  const std::string name = program.filename();
  const auto is_named = [&](const std::string& glob) {
    return ::fnmatch(glob.c_str(), name.c_str(), 0) == 0 || ::fnmatch(glob.c_str(), program.c_str(), 0) == 0;
  };
  if (std::ranges::any_of(allowed, is_named)) return {"{} (--allow-unwatched)", false, name};
  // Helpers such as ldconfig are static on every machine.
  if (obstacle == shim::Obstacle::static_link && !may_hold_rdma_code(program))
    return {"{}, which is linked statically but has no RDMA code", false, name};
  return {std::string("{}, which ") + cause_and_remedy(obstacle) +
              ", or use --allow-unwatched if it has no part in RDMA",
          true, name};
}

}  // namespace rdmasan::user
