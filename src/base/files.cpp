#include "base/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cstdlib>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace rdmasan {

std::optional<std::size_t> read_fully(int fd, std::span<char> buffer) {
  std::size_t size = 0;
  while (size < buffer.size()) {
    const ssize_t count = ::read(fd, buffer.data() + size, buffer.size() - size);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) size += count;
  }
  return size;
}

std::optional<std::string> try_read_file(const fs::path& path) {
  const UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string contents;
  std::array<char, 65536> buffer;
  while (const auto size = read_fully(file.get(), buffer)) {
    contents.append(buffer.data(), *size);
    if (*size < buffer.size()) return contents;
  }
  return std::nullopt;
}

std::string read_file(const fs::path& path) {
  if (auto contents = try_read_file(path)) return std::move(*contents);
  throw system_failure("cannot read " + path.string(), "check the name and its permissions");
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

UniqueFd replace_file(const fs::path& path, std::string_view contents,
                      const std::function<void(int)>& prepare) {
  std::error_code ignored;
  const bool in_place = fs::exists(path, ignored) && !fs::is_regular_file(path, ignored);
  const fs::path target = !in_place && fs::is_symlink(path, ignored) ? fs::weakly_canonical(path) : path;
  const fs::path draft = in_place ? target : fs::path(fmt::format("{}.{}.part", target.string(), ::getpid()));
  UniqueFd file(::open(draft.c_str(), O_WRONLY | O_CLOEXEC | (in_place ? 0 : O_CREAT | O_EXCL), 0666));
  if (file && prepare) prepare(file.get());
  if (file && write_all(file.get(), contents) && (in_place || ::rename(draft.c_str(), target.c_str()) == 0))
    return file;
  const int error = errno;
  if (file && !in_place) ::unlink(draft.c_str());
  throw system_failure("cannot write " + path.string(), "name a file in a writable folder with free space",
                       error);
}

std::optional<fs::path> find_program(std::string_view name) {
  if (name.find('/') != std::string_view::npos) return name;
  const char* configured = std::getenv("PATH");
  // An ordinary user's PATH lacks the folders of modprobe and depmod.
  const std::string folders =
      std::string(configured != nullptr ? configured : "/usr/bin:/bin") + ":/usr/sbin:/sbin";
  for (const std::string_view folder : split(folders, ':')) {
    fs::path candidate = fs::path(folder) / name;
    std::error_code ignored;
    if (fs::is_regular_file(candidate, ignored) && ::access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return std::nullopt;
}

fs::path own_executable() { return fs::read_symlink("/proc/self/exe"); }

fs::path installed_file(const fs::path& relative) {
  const fs::path folder = own_executable().parent_path();
  for (const fs::path& prefix : {folder, folder.parent_path()}) {
    std::error_code ignored;
    if (fs::exists(prefix / relative, ignored)) return fs::canonical(prefix / relative);
  }
  throw Failure("there is no " + relative.string() + " in or beside " + folder.string(),
                "run rdmasan from its build folder, or install all of it with `cmake --install`");
}

TemporaryFolder::TemporaryFolder(const fs::path& parent) {
  std::string name = parent / "rdmasan.XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    throw system_failure("cannot make a folder in " + parent.string(),
                         "make it writable, or free some space");
  }
  path_ = name;
}

TemporaryFolder::TemporaryFolder(TemporaryFolder&& other) noexcept : path_(std::exchange(other.path_, {})) {}

TemporaryFolder& TemporaryFolder::operator=(TemporaryFolder other) noexcept {
  std::swap(path_, other.path_);
  return *this;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

}  // namespace rdmasan
