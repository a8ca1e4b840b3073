#include "base/output_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>
#include <ctime>

#include "base/failure.hpp"
#include "base/launcher.hpp"

namespace rdmasan {
namespace {

constexpr const char* writer_attribute = "user.rdmasan.writer";  // its value is "JOB SIZE/RANK"
// Some launchers do not name their jobs, so a file older than this is taken to be from an earlier job.
constexpr std::time_t max_seconds_between_ranks = 600;
constexpr int max_links = 40;

bool is_open_as(int fd, const fs::path& path) {
  struct stat open {};
  struct stat named {};
  return ::fstat(fd, &open) == 0 && ::stat(path.c_str(), &named) == 0 && open.st_dev == named.st_dev &&
         open.st_ino == named.st_ino;
}

bool is_special(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

// Returns false only if another process has the lock. Some file systems, such as shared folders, have no
// locks or extended attributes, and the file is still written there.
bool lock(int fd) {
  struct flock whole {};
  whole.l_type = F_WRLCK;
  return ::fcntl(fd, F_SETLK, &whole) == 0 || (errno != EAGAIN && errno != EACCES);
}

// Returns our value for `writer_attribute`, which is empty outside a job of several ranks.
std::string own_writer_tag() {
  const Rank rank = launcher_rank();
  return rank.rank < 0 || rank.size == 1 ? "" : fmt::format("{} {}/{}", rank.job, rank.size, rank.rank);
}

void set_writer_tag(int fd) {
  const std::string tag = own_writer_tag();
  tag.empty() ? ::fremovexattr(fd, writer_attribute)
              : ::fsetxattr(fd, writer_attribute, tag.data(), tag.size(), 0);
}

// The lock alone is not enough, because one rank may end and drop its lock before the next rank starts.
bool is_of_another_rank(int fd) {
  std::array<char, 1024> text{};
  if (::fgetxattr(fd, writer_attribute, text.data(), text.size() - 1) <= 0) return false;
  struct stat status {};
  if (::fstat(fd, &status) != 0 || std::time(nullptr) - status.st_mtime > max_seconds_between_ranks)
    return false;
  const std::string ours = own_writer_tag();
  const std::string_view theirs = text.data();
  return !ours.empty() && theirs != ours && theirs.starts_with(ours.substr(0, ours.rfind('/') + 1));
}

Failure unwritable(const fs::path& path, std::string_view what) {
  return system_failure(fmt::format("cannot write {} {}", what, path.string()),
                        "name a file in a writable folder with free space");
}

}  // namespace

std::optional<int> own_descriptor(const fs::path& path) {
  std::error_code error;
  fs::path link = fs::absolute(path, error);
  for (int i = 0; i < max_links && fs::is_symlink(link, error); ++i) {
    if (fs::equivalent(link.parent_path(), "/proc/self/fd", error)) return std::stoi(link.filename());
    link = link.parent_path() / fs::read_symlink(link, error);
  }
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    if (is_open_as(fd, path)) return fd;
  }
  return std::nullopt;
}

UniqueFd claim_output(const fs::path& path, std::string_view what, mode_t mode) {
  for (;;) {
    const auto descriptor = own_descriptor(path);
    UniqueFd file(descriptor ? ::fcntl(*descriptor, F_DUPFD_CLOEXEC, 0)
                             : ::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, mode));
    if (!file) throw unwritable(path, what);
    if (descriptor || is_special(path)) return file;
    const bool is_free = lock(file.get());
    if (!is_free || is_of_another_rank(file.get())) {
      throw Failure(
          fmt::format("{} {} {}", is_free ? "another rank has written" : "another rdmasan is writing", what,
                      path.string()),
          std::string("put %r or %p in its name, so that each has its own") +
              (is_free ? "; delete it if it is an earlier job's" : ""));
    }
    // Since we opened the file, the process that had locked it may have renamed a new one into its place.
    if (!is_open_as(file.get(), path)) continue;
    set_writer_tag(file.get());
    return file;
  }
}

OutputFile::OutputFile(fs::path path)
    : path_(std::move(path)),
      descriptor_(own_descriptor(path_)),
      is_stream_(descriptor_ || is_special(path_)) {
  if (descriptor_) return;
  const bool is_protected = ::access(path_.c_str(), W_OK) != 0 && errno == EACCES;
  if (is_stream_ && is_protected) throw unwritable(path_, "the report");
  // A file that an earlier run has left under sudo cannot be opened, but it can be replaced.
  if (!is_stream_ && !is_protected) claim_ = claim_output(path_, "the report", 0666);
}

void OutputFile::write(std::string_view contents) {
  if (descriptor_) {
    if (!write_all(*descriptor_, contents)) throw unwritable(path_, "the report");
  } else if (is_stream_) {
    replace_file(path_, contents);
  } else {
    claim_ = replace_file(path_, contents, [](int fd) {
      lock(fd);
      set_writer_tag(fd);
    });
  }
}

void OutputFile::overwrite(std::string_view contents) {
  try {
    write(contents);
  } catch (const Failure&) {
    if (::ftruncate(claim_.get(), 0) != 0) throw;
    write(contents);
  }
}

}  // namespace rdmasan
