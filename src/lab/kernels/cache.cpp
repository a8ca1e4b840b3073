#include "lab/kernels/cache.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdlib>

#include "base/failure.hpp"
#include "base/hash.hpp"

namespace rdmasan::lab {
namespace {

constexpr const char* elsewhere = "set RDMASAN_CACHE to a writable folder";

fs::path from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

fs::path default_cache_folder() {
  if (fs::path own = from_environment("RDMASAN_CACHE"); !own.empty()) return own;
  if (const fs::path shared = from_environment("XDG_CACHE_HOME"); !shared.empty()) return shared / "rdmasan";
  if (const fs::path home = from_environment("HOME"); !home.empty()) return home / ".cache/rdmasan";
  throw Failure("the lab has nowhere to keep its kernels, because HOME is not set", elsewhere);
}

std::string digest(const std::vector<std::string>& contents) {
  Hash hash;
  for (const std::string& part : contents) hash.mix(part);
  return hash.text();
}

Cache::Cache(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder / "locks", error);
  if (error) throw system_failure("cannot make the cache " + folder.string(), elsewhere, error.value());
  folder_ = fs::canonical(folder);
}

bool Cache::has(const std::string& name) const { return fs::exists(folder_ / name); }

fs::path Cache::entry(const std::string& name, const Fill& fill) const {
  fs::path path = folder_ / name;
  std::error_code ignored;
  if (has(name)) {
    fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);  // for drop_unused
    return path;
  }
  const UniqueFd held = lock(name);
  if (has(name)) return path;
  // The draft's name is fixed, so what a killed lab left behind goes at the next attempt.
  const fs::path draft = folder_ / (name + ".part");
  fs::remove_all(draft);
  fs::create_directory(draft);
  try {
    fill(draft);
  } catch (...) {
    fs::remove_all(draft, ignored);
    throw;
  }
  fs::rename(draft, path);
  return path;
}

UniqueFd Cache::lock(const std::string& name) const {
  const fs::path path = folder_ / "locks" / name;
  UniqueFd file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file) throw system_failure("cannot write to the cache " + folder_.string(), elsewhere);
  if (::flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno == EWOULDBLOCK) say("waiting for another lab to prepare " + name);
  if (::flock(file.get(), LOCK_EX) != 0) throw system_failure("cannot lock " + path.string(), elsewhere);
  return file;
}

void Cache::drop_unused(std::string_view prefix, std::chrono::hours age) const {
  const auto oldest = fs::file_time_type::clock::now() - age;
  for (const fs::directory_entry& found : fs::directory_iterator(folder_)) {
    std::error_code error;
    if (!found.path().filename().string().starts_with(prefix)) continue;
    if (found.last_write_time(error) >= oldest || error) continue;
    // Renamed first, so that nobody finds half an entry.
    const TemporaryFolder bin(folder_);
    fs::rename(found.path(), bin.path() / "entry", error);
  }
}

}  // namespace rdmasan::lab
