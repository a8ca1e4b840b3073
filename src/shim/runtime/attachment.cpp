#include "shim/runtime/attachment.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <span>

#include "shim/runtime/support.hpp"

namespace rdmasan::shim {
namespace {

std::array<char, 64> attached_path;
std::array<char, 2 * sizeof(Secret) + sizeof(sockaddr_un::sun_path)> attached_door;
pid_t pid_known_to_reader = 0;

const char* door_name() { return &attached_door[2 * sizeof(Secret)]; }

// The socket calls bypass libc, because preloads such as rsocket's replace those with RDMA.
long call_patiently(long number, auto... arguments) {
  long result = 0;
  while ((result = ::syscall(number, arguments...)) < 0 && errno == EINTR) {
  }
  return result;
}

// Returns the ring's descriptor, or -1.
int converse(int door, std::uint32_t process, std::span<const int> descriptors) {
  Knock knock{.process = process};
  std::memcpy(knock.key.data(), attached_door.data(), sizeof knock.key);
  iovec text{&knock, sizeof knock};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(max_knock_descriptors * sizeof(int))> control{};
  msghdr message{.msg_iov = &text, .msg_iovlen = 1, .msg_control = control.data()};
  auto* rights = reinterpret_cast<cmsghdr*>(control.data());
  if (!descriptors.empty()) {
    *rights = {CMSG_LEN(descriptors.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
  }
  if (call_patiently(SYS_sendmsg, door, &message, MSG_NOSIGNAL) < 0) return -1;
  message.msg_controllen = CMSG_LEN(sizeof(int));
  int ring = -1;
  if (call_patiently(SYS_recvmsg, door, &message, MSG_CMSG_CLOEXEC) > 0 &&
      message.msg_controllen >= CMSG_LEN(sizeof ring) && rights->cmsg_type == SCM_RIGHTS)
    std::memcpy(&ring, CMSG_DATA(rights), sizeof ring);
  return ring;
}

int knock_at_door(std::uint32_t process = 0, std::span<const int> descriptors = {}) {
  sockaddr_un address;
  const socklen_t size = door_address(door_name(), address);
  const int door =
      size != 0 ? static_cast<int>(::syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)) : -1;
  if (door < 0) return -1;
  constexpr timeval patience{.tv_sec = 10};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    ::syscall(SYS_setsockopt, door, SOL_SOCKET, option, &patience, sizeof patience);
  const int ring =
      call_patiently(SYS_connect, door, &address, size) == 0 ? converse(door, process, descriptors) : -1;
  ::close(door);
  return ring;
}

bool is_sized_as_ring(const struct stat& status) {
  return S_ISREG(status.st_mode) && status.st_size == sizeof(Shared);
}

// In another PID namespace the path may lead to any file of another process, which must not even be opened.
int open_by_path() {
  struct stat status {};
  return ::stat(session_path(), &status) == 0 && is_sized_as_ring(status)
             ? ::open(session_path(), O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)
             : -1;
}

Shared* map_ring(int fd) {
  if (fd < 0) return nullptr;
  struct stat status {};
  void* memory = ::fstat(fd, &status) == 0 && is_sized_as_ring(status)
                     ? ::mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                     : MAP_FAILED;
  ::close(fd);
  if (memory == MAP_FAILED) return nullptr;
  ::madvise(memory, sizeof(Shared), MADV_DONTDUMP);
  auto* ring = static_cast<Shared*>(memory);
  if (ring->layout_size == sizeof(Shared) &&
      (*door_name() == '\0' ||
       std::memcmp(ring->proof.data(), &attached_door[sizeof(Secret)], sizeof(Secret)) == 0))
    return ring;
  ::syscall(SYS_munmap, memory, sizeof(Shared));
  return nullptr;
}

}  // namespace

Shared* attach_session() {
  const KeepErrno keep;
  const char* path = std::getenv(session_variable);
  if (path == nullptr) return nullptr;
  copy_text(attached_path, path);
  if (const char* door = std::getenv(door_variable)) copy_text(attached_door, door);
  // Under --share the door comes first, because rdmasan wants to know that a container has come.
  const bool is_shared = *door_name() == '/';
  Shared* ring = map_ring(is_shared ? knock_at_door() : open_by_path());
  if (ring == nullptr) ring = map_ring(is_shared ? open_by_path() : knock_at_door());
  if (ring != nullptr && own_surroundings().pids == ring->surroundings.pids) pid_known_to_reader = ::getpid();
  return ring;
}

const char* session_path() { return attached_path.data(); }

const char* session_door() { return attached_door.data(); }

bool is_door_open() {
  const int ring = knock_at_door();
  if (ring >= 0) ::close(ring);
  return ring >= 0;
}

bool introduce(const Shared& ring, std::uint32_t process) {
  const KeepErrno keep;
  const NoCancel no_cancel;
  const Surroundings here = own_surroundings();
  if (here == ring.surroundings) return true;
  const std::array descriptors{::open("/", O_PATH | O_CLOEXEC),
                               ::open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)};
  const std::size_t count = descriptors[0] < 0 ? 0 : descriptors[1] < 0 ? 1 : 2;
  for (const int fd :
       {knock_at_door(process, std::span(descriptors).first(count)), descriptors[0], descriptors[1]}) {
    if (fd >= 0) ::close(fd);
  }
  // A process may have left /proc behind since it attached.
  return here.pids == ring.surroundings.pids ||
         (here.pids == Surroundings::File{} && ::getpid() == pid_known_to_reader);
}

}  // namespace rdmasan::shim
