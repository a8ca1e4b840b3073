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

constexpr const char* writer_attribute = "user.rdmasan.writer";  // "JOB SIZE/RANK"
// Some launchers give no name to a job, so an older file may be another job's.
constexpr std::time_t max_seconds_between_ranks = 600;
constexpr int max_links = 40;

bool is_open_as(int fd, const fs::path& path) {
  struct stat open {
  }, named{};
  return ::fstat(fd, &open) == 0 && ::stat(path.c_str(), &named) == 0 && open.st_dev == named.st_dev &&
         open.st_ino == named.st_ino;
}

bool is_special(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

// Locks and attributes are a best effort: a file system without them, such as a shared folder, still takes
// the file. False if another process has the lock.
bool lock(int fd) {
  struct flock whole {};
  whole.l_type = F_WRLCK;
  return ::fcntl(fd, F_SETLK, &whole) == 0 || (errno != EAGAIN && errno != EACCES);
}

// Empty outside a job of several ranks.
std::string own_signature() {
  const Rank rank = launcher_rank();
  return rank.rank < 0 || rank.size == 1 ? "" : fmt::format("{} {}/{}", rank.job, rank.size, rank.rank);
}

void sign(int fd) {
  const std::string signature = own_signature();
  signature.empty() ? ::fremovexattr(fd, writer_attribute)
                    : ::fsetxattr(fd, writer_attribute, signature.data(), signature.size(), 0);
}

// A rank may have ended, and let go of its lock, before the next one starts.
bool is_of_another_rank(int fd) {
  std::array<char, 1024> text{};
  if (::fgetxattr(fd, writer_attribute, text.data(), text.size() - 1) <= 0) return false;
  struct stat status {};
  if (::fstat(fd, &status) != 0 || std::time(nullptr) - status.st_mtime > max_seconds_between_ranks)
    return false;
  const std::string ours = own_signature();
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
    // Its owner may have replaced it, and so unlocked this one, since it was opened.
    if (!is_open_as(file.get(), path)) continue;
    sign(file.get());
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
  // What an earlier run has left under sudo cannot be opened, but it can be replaced.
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
      sign(fd);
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
