#include "user/unwatched.hpp"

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

}  // namespace

Unchecked describe_unwatched(const fs::path& program, preload::Obstacle obstacle) {
  using enum preload::Obstacle;
  const std::string name = program.filename();
  switch (obstacle) {
    case environment:
      return {
          "{}, which started without rdmasan's LD_PRELOAD or RDMASAN_SESSION; pass both on, or put `rdmasan "
          "run` after whatever sets the environment",
          true, name};
    case user:
    case privileged:
      return {
          "{}, which runs as another user or with other privileges; put `rdmasan run` after the change of "
          "user",
          true, name};
    case name_space:
      return {"{}, which started in another root or namespace; put `rdmasan run` inside it", true, name};
    case static_link:
      // Helpers such as ldconfig are static on every machine.
      if (!may_hold_rdma_code(program))
        return {"{}, which is linked statically but has no RDMA code", false, name};
      return {"{}, which is linked statically; link it with the shared libibverbs", true, name};
    default: return {"{}, which is not a 64-bit program", true, name};
  }
}

}  // namespace rdmasan::user
