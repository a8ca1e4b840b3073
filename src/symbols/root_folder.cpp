#include "symbols/root_folder.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

namespace rdmasan {

UniqueFd RootFolder::open(const fs::path& path) const {
  // With O_PATH, a pipe or a device at that path is not disturbed.
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  UniqueFd file(static_cast<int>(::syscall(SYS_openat2, root_.get(), path.c_str(), &how, sizeof how)));
  // Before Linux 5.6 an absolute link leads to the host's file, which is then used only if it is that build.
  if (!file && (errno == ENOSYS || errno == EAGAIN))
    file = UniqueFd(::openat(root_.get(), path.relative_path().c_str(), O_PATH | O_CLOEXEC));
  struct stat status {};
  return file && ::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) ? std::move(file) : UniqueFd();
}

fs::path path_of(const UniqueFd& file) { return "/proc/self/fd/" + std::to_string(file.get()); }

}  // namespace rdmasan
