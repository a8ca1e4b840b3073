#include "collect/user/door.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/random.h>

#include <cstring>
#include <deque>

#include "base/failure.hpp"
#include "collect/user/pids.hpp"

namespace rdmasan::user {
namespace {

shim::Secret new_secret() {
  shim::Secret secret{};
  if (::getentropy(secret.data(), secret.size()) != 0) throw system_failure("cannot get random numbers");
  for (char& digit : secret) digit = "0123456789abcdef"[digit & 0xf];
  return secret;
}

std::string_view view_of(const shim::Secret& secret) { return {secret.data(), secret.size()}; }

ucred peer_of(int connection) {
  ucred peer{.uid = static_cast<uid_t>(-1)};
  socklen_t size = sizeof peer;
  ::getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

using Descriptors = std::array<UniqueFd, shim::max_knock_descriptors>;

bool receive(int connection, shim::Knock& knock, Descriptors& descriptors) {
  iovec text{&knock, sizeof knock};
  alignas(cmsghdr) std::array<char, CMSG_LEN(sizeof(int) * shim::max_knock_descriptors)> control{};
  msghdr message{
      .msg_iov = &text, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  const ssize_t size = ::recvmsg(connection, &message, MSG_CMSG_CLOEXEC);
  const cmsghdr* rights = size >= 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  for (std::size_t i = 0; rights != nullptr && CMSG_LEN((i + 1) * sizeof(int)) <= rights->cmsg_len; ++i) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights) + i * sizeof fd, sizeof fd);
    descriptors.at(i) = UniqueFd(fd);
  }
  return size == sizeof knock;
}

bool send_descriptor(int connection, int fd) {
  char byte = 0;
  iovec text{&byte, sizeof byte};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof fd)> control{};
  const msghdr message{
      .msg_iov = &text, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  auto* rights = reinterpret_cast<cmsghdr*>(control.data());
  *rights = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  return ::sendmsg(connection, &message, MSG_NOSIGNAL) > 0;
}

}  // namespace

Door::Door(const SharedRing& ring, const fs::path& path)
    : ring_(ring.descriptor()),
      is_abstract_(path.empty()),
      key_(new_secret()),
      listener_(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
      stop_(::eventfd(0, EFD_CLOEXEC)) {
  const std::string name = is_abstract_ ? fmt::format("@rdmasan-{}", view_of(new_secret())) : path.string();
  sockaddr_un address{};
  const socklen_t size = shim::door_address(name, address);
  if (size == 0)
    throw Failure(name + " is too long for a socket", "give --share a shorter path", exit_code::usage);
  if (!stop_ || ::bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0 ||
      (!is_abstract_ && ::chmod(name.c_str(), DEFFILEMODE) != 0) ||
      ::listen(listener_.get(), SOMAXCONN) != 0) {
    if (is_abstract_) return;
    throw system_failure("cannot listen on " + name, "give --share a folder on a local file system");
  }
  const shim::Secret proof = ring.shared().proof = new_secret();
  variable_ = fmt::format("{}{}{}", view_of(key_), view_of(proof), name);
  thread_ = std::jthread([this] { serve(); });
}

Door::~Door() { ::eventfd_write(stop_.get(), 1); }

void Door::serve() {
  // Callers that say nothing must not use up our descriptors, or keep the others waiting.
  constexpr std::size_t max_waiting = 256;
  std::deque<UniqueFd> waiting;
  for (;;) {
    std::vector<pollfd> fds{{stop_.get(), POLLIN}, {listener_.get(), POLLIN}};
    for (const UniqueFd& connection : waiting) fds.push_back({connection.get(), POLLIN});
    ::poll(fds.data(), fds.size(), -1);
    if (fds[0].revents != 0) return;
    for (std::size_t i = 0; i < waiting.size(); ++i) {
      if (fds[i + 2].revents != 0) answer(std::exchange(waiting[i], {}).get());
    }
    std::erase_if(waiting, [](const UniqueFd& connection) { return !connection; });
    if (fds[1].revents == 0) continue;
    UniqueFd connection(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!connection) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));  // descriptors have run short
      continue;
    }
    const ucred peer = peer_of(connection.get());
    if (is_abstract_ && peer.uid != ::geteuid() && !descends_from_us(peer.pid)) continue;
    waiting.push_back(std::move(connection));
    if (waiting.size() <= max_waiting) continue;
    waiting.pop_front();
    has_missed_someone_ = true;
  }
}

void Door::answer(int connection) {
  shim::Knock knock;
  Descriptors descriptors;
  if (!receive(connection, knock, descriptors) || knock.key != key_) return;
  const ucred peer = peer_of(connection);
  note_arrival(peer);
  // The process waits for the answer, so its pid is still its own.
  if (knock.process != 0 && peer.pid > 0) {
    Visitor visitor{peer.pid, open_pidfd(peer.pid)};
    if (descriptors[0] && is_affordable(descriptors[0]))
      visitor.root = std::make_shared<RootFolder>(std::move(descriptors[0]), std::move(descriptors[1]));
    const std::lock_guard locked(mutex_);
    visitors_.emplace(ProcessId{knock.process}, std::move(visitor));
  }
  if (!send_descriptor(connection, ring_) && knock.process == 0) has_missed_someone_ = true;
}

void Door::note_arrival(const ucred& peer) {
  const auto differs = [&](std::string_view part) {
    std::error_code unreadable;
    return !fs::equivalent(fmt::format("/proc/{}/{}", peer.pid, part), fmt::format("/proc/self/{}", part),
                           unreadable);
  };
  const bool is_guest = peer.pid > 0 && !descends_from_us(peer.pid);
  if (is_guest || peer.uid != ::geteuid() || differs("ns/pid") || differs("ns/mnt") || differs("root"))
    has_met_stranger_ = true;
  if (!is_guest) return;
  const std::lock_guard locked(mutex_);
  forget_ended_guests();
  guests_[peer.pid] = open_pidfd(peer.pid);
}

void Door::forget_ended_guests() {
  std::erase_if(guests_, [](const auto& guest) { return has_ended(guest.first, guest.second); });
}

std::optional<Visitor> Door::take_visitor(ProcessId process) {
  const std::lock_guard locked(mutex_);
  auto entry = visitors_.extract(process);
  return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
}

std::vector<pid_t> Door::guests() {
  const std::lock_guard locked(mutex_);
  forget_ended_guests();
  std::vector<pid_t> pids;
  pids.reserve(guests_.size());
  for (const auto& [pid, pidfd] : guests_) pids.push_back(pid);
  return pids;
}

}  // namespace rdmasan::user
