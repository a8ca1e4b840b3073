#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "collect/user/shared_ring.hpp"
#include "model/ids.hpp"
#include "symbols/root_folder.hpp"

namespace rdmasan::user {

// A process that has made itself known at the door. The kernel vouches for its pid.
struct Visitor {
  pid_t pid = 0;
  UniqueFd pidfd;
  std::shared_ptr<const RootFolder> root;
};

// rdmasan's end of shim/abi/door.hpp. A thread of its own answers, so that no program waits while rdmasan
// reads debug information.
class Door {
 public:
  // With a path, the door opens to whoever has the key. With none, the process must also descend from rdmasan
  // or be of the same user, since every user can reach an abstract socket.
  Door(const SharedRing& ring, const fs::path& path);
  ~Door();

  // The value for `door_variable`, which is empty if this machine allows no socket.
  const std::string& variable() const { return variable_; }

  std::optional<Visitor> take_visitor(ProcessId process);
  // The running processes that have come in and do not descend from rdmasan, as those of Docker do not.
  std::vector<pid_t> guests();
  // Whether a process has come in that is a guest, or has another user, root or namespace.
  bool has_met_stranger() const { return has_met_stranger_; }
  // Whether a process that had the key has gone away without the ring.
  bool has_missed_someone() const { return has_missed_someone_; }

 private:
  void serve();
  void answer(int connection);
  void note_arrival(const ucred& peer);
  void forget_ended_guests();

  int ring_;
  bool is_abstract_;
  shim::Secret key_{};
  std::string variable_;
  UniqueFd listener_;
  UniqueFd stop_;
  std::atomic<bool> has_met_stranger_{};
  std::atomic<bool> has_missed_someone_{};
  std::mutex mutex_;  // for the two maps
  std::map<ProcessId, Visitor> visitors_;
  std::map<pid_t, UniqueFd> guests_;
  std::jthread thread_;
};

}  // namespace rdmasan::user
