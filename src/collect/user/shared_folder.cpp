#include "collect/user/shared_folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace rdmasan::user {
namespace {

void create_file(const fs::path& path, std::string_view contents, mode_t mode) {
  const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file || ::fchmod(file.get(), mode) != 0 || !write_all(file.get(), contents))
    throw system_failure("cannot write " + path.string(), "give --share another folder");
}

}  // namespace

SharedFolder::SharedFolder(const fs::path& path, const fs::path& shim) {
  const fs::path folder = fs::absolute(path).lexically_normal();
  if (folder.native().find_first_of(" :\n") != std::string::npos) {
    throw Failure("LD_PRELOAD cannot name a file in " + folder.string(),
                  "give --share a path with no space or colon", exit_code::usage);
  }
  // A folder that was there already could be someone else's, or hold files that must not be removed.
  if (::mkdir(folder.c_str(), S_IRWXU) != 0) {
    throw system_failure("cannot make " + folder.string(),
                         "give --share the path of a new folder, and a different one for each run");
  }
  path_.reset(new fs::path(folder));
  if (struct statvfs mount{}; ::statvfs(folder.c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0) {
    throw Failure("no library can be loaded from " + folder.string(),
                  "give --share a folder on a file system that is not mounted noexec");
  }
  shim_ = folder / shim.filename();
  constexpr mode_t open_to_all = 0755;
  create_file(shim_, read_file(shim), open_to_all);
  fs::permissions(folder, fs::perms{open_to_all});
}

void SharedFolder::write_environment(const std::vector<std::string>& settings) const {
  create_file(*path_ / "env", join(settings, "\n") + "\n", S_IRUSR | S_IWUSR);
}

void SharedFolder::Remove::operator()(const fs::path* folder) const {
  std::error_code ignored;
  // This does not descend, in case something has been mounted there.
  for (fs::directory_iterator file(*folder, ignored); file != fs::directory_iterator();
       file.increment(ignored))
    ::unlink(file->path().c_str());
  ::rmdir(folder->c_str());
  delete folder;
}

}  // namespace rdmasan::user
