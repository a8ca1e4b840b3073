// Hooks of the calls that start programs. They report an exec, which leaves no exit status, and a program
// that will start without the shim. They repair nothing: the program gets the environment it was given.
#include <alloca.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdarg>
#include <new>
#include <string_view>

#include "cpu_shim.hpp"
#include "shim/runtime/attachment.hpp"
#include "shim/runtime/channel.hpp"
#include "shim/runtime/originals.hpp"

namespace rdmasan::shim {
namespace {

using Environment = char* const*;
using Path = decltype(UnwatchedRecord::path);

const char* value_in(Environment environment, std::string_view name) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (std::strncmp(*environment, name.data(), name.size()) == 0 && (*environment)[name.size()] == '=')
      return *environment + name.size() + 1;
  }
  return nullptr;
}

bool is_runnable(const char* path) {
  struct stat status {};
  return ::stat(path, &status) == 0 && S_ISREG(status.st_mode) && ::access(path, X_OK) == 0;
}

// Returns false if the result is too long to be a path.
bool join(Path& path, std::string_view folder, std::string_view file) {
  if (folder.size() + file.size() + 2 > path.size()) return false;
  char* end = std::copy(folder.begin(), folder.end(), path.begin());
  if (!folder.empty() && !file.empty()) *end++ = '/';
  *std::copy(file.begin(), file.end(), end) = '\0';
  return true;
}

bool search_path(const char* file, Path& path) {
  const char* folders = value_in(environ, "PATH");
  for (const char* folder = folders != nullptr ? folders : "/bin:/usr/bin";; ++folder) {
    const std::size_t size = std::strcspn(folder, ":");
    if (join(path, {folder, size}, file) && is_runnable(path.data())) return true;
    if (*(folder += size) == '\0') return false;
  }
}

Obstacle obstacle_on_ring_path() {
  struct stat ring {};
  if (::stat(session_path(), &ring) != 0) return errno == EACCES ? Obstacle::user : Obstacle::name_space;
  if (ring.st_size != sizeof(Shared)) return Obstacle::name_space;
  // Access now proves nothing: a process that has given up root may keep its capabilities until the exec.
  return ::getuid() == 0 || (::getuid() == ring.st_uid && ::getgid() == ring.st_gid) ? Obstacle::none
                                                                                     : Obstacle::user;
}

Obstacle obstacle_in_process(Environment environment) {
  const char* preloads = value_in(environment, "LD_PRELOAD");
  const char* session_given = value_in(environment, session_variable);
  const char* shim = shim_module()->l_name;
  if (preloads == nullptr || std::strstr(preloads, shim) == nullptr || session_given == nullptr ||
      std::strcmp(session_given, session_path()) != 0)
    return Obstacle::environment;
  if (::getuid() != ::geteuid() || ::getgid() != ::getegid()) return Obstacle::privileged;
  // `access` leaves out the capabilities that the exec will take away.
  if (::access(shim, R_OK) != 0) return errno == EACCES ? Obstacle::user : Obstacle::name_space;
  const Obstacle on_path = obstacle_on_ring_path();
  if (on_path == Obstacle::none) return on_path;
  const char* door_given = value_in(environment, door_variable);
  if (door_given == nullptr || std::strcmp(door_given, session_door()) != 0) return Obstacle::environment;
  return is_door_open() ? Obstacle::none : on_path;
}

enum class Lookup : bool { exact, in_path };

// A program that is about to be started.
struct Target {
  const char* file;
  Lookup lookup;
  Environment environment;
  int folder = AT_FDCWD;
  bool may_change_folder = false;  // posix_spawn's actions may chdir, so a relative name cannot be checked
};

// These buffers are mapped, since an exec may run on the small stack of a signal handler or a clone.
struct Workspace {
  Path path;
  Path folder;
  UnwatchedRecord record;
};

// Returns false if the exec will fail, as it does when a shell tries each folder in turn.
bool locate(const Target& target, Path& path) {
  if (target.lookup == Lookup::in_path && std::strchr(target.file, '/') == nullptr)
    return search_path(target.file, path);
  const bool is_relative = target.file[0] != '/';
  std::array<char, 32> link{};
  if (is_relative && target.folder >= 0)
    std::to_chars(::stpcpy(link.data(), "/proc/self/fd/"), &link.back(), target.folder);
  return join(path, link.data(), target.file) &&
         (is_runnable(path.data()) || (is_relative && target.may_change_folder));
}

void inspect(const Target& target, Workspace& space) {
  auto& [path, folder, record] = space;
  if (!locate(target, path)) return;
  const Obstacle in_file = obstacle_in_file(path.data());
  record.obstacle = in_file != Obstacle::none ? in_file : obstacle_in_process(target.environment);
  if (record.obstacle == Obstacle::none) return;
  // The path must be absolute, because rdmasan reads a static program from another working folder.
  if (path[0] == '/' || ::getcwd(folder.data(), folder.size()) == nullptr) folder[0] = '\0';
  if (!join(record.path, folder.data(), path.data())) copy_text(record.path, path.data());
  send_anonymously(record.head, sizeof record);
}

void before_spawn(const Target& target) {
  if (session() == nullptr || target.file == nullptr) return;
  const KeepErrno keep;
  const NoCancel no_cancel;
  void* memory = map_memory(sizeof(Workspace));
  if (memory == nullptr) return;
  inspect(target, *new (memory) Workspace);
  ::syscall(SYS_munmap, memory, sizeof(Workspace));
}

void before_exec(const Target& target) {
  before_spawn(target);
  if (is_announced()) send(ExecingRecord{});
}

}  // namespace

RDMASAN_BEFORE(execl, (const char* file), before_exec({file, Lookup::exact, environ}));
RDMASAN_BEFORE(execv, (const char* file), before_exec({file, Lookup::exact, environ}));
RDMASAN_BEFORE(execlp, (const char* file), before_exec({file, Lookup::in_path, environ}));
RDMASAN_BEFORE(execvp, (const char* file), before_exec({file, Lookup::in_path, environ}));
RDMASAN_BEFORE(execve, (const char* file, Word, Environment given),
               before_exec({file, Lookup::exact, given}));
RDMASAN_BEFORE(execvpe, (const char* file, Word, Environment given),
               before_exec({file, Lookup::in_path, given}));
RDMASAN_BEFORE(fexecve, (int fd, Word, Environment given), before_exec({"", Lookup::exact, given, fd}));
RDMASAN_BEFORE(execveat, (int fd, const char* file, Word, Environment given),
               before_exec({file, Lookup::exact, given, fd}));
RDMASAN_BEFORE(posix_spawn, (Word, const char* file, Word actions, Word, Word, Environment given),
               before_spawn({file, Lookup::exact, given, AT_FDCWD, actions != 0}));
RDMASAN_BEFORE(posix_spawnp, (Word, const char* file, Word actions, Word, Word, Environment given),
               before_spawn({file, Lookup::in_path, given, AT_FDCWD, actions != 0}));
RDMASAN_BEFORE(system, (), before_spawn({"/bin/sh", Lookup::exact, environ}));
RDMASAN_BEFORE(popen, (), before_spawn({"/bin/sh", Lookup::exact, environ}));

// execle's environment follows a list of any length, so a trampoline's chooser could not find it.
extern "C" [[gnu::visibility("default")]] int execle(const char* file, const char* first, ...) noexcept {
  va_list words;
  va_start(words, first);
  std::size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(words, const char*)) ++count;
  const Environment given = va_arg(words, Environment);
  va_end(words);
  auto* argv = static_cast<char**>(alloca(count * sizeof(char*)));
  argv[0] = const_cast<char*>(first);
  va_start(words, first);
  for (std::size_t i = 1; i < count; ++i) argv[i] = va_arg(words, char*);
  va_end(words);
  before_exec({file, Lookup::exact, given});
  return reinterpret_cast<decltype(&::execve)>(next_symbol("execve"))(file, argv, given);
}

}  // namespace rdmasan::shim
