#pragma once

#include <functional>
#include <map>

#include "collect/user/processes.hpp"
#include "shim/abi/protocol.hpp"
#include "shim/abi/queue_state.hpp"

namespace rdmasan::user {

// Reads the shim's state of each queue out of the running processes, and emits what has stopped moving.
class Hangs {
 public:
  using StackLookup = std::function<StackId(std::uint32_t)>;

  Hangs(Emitter& out, Processes& processes, StackLookup stack)
      : out_(out), processes_(processes), stack_(std::move(stack)) {}

  void add(const shim::StateRecord& record);
  void connected(ProcessId process, ObjectId qp);
  void counted(const shim::CountsRecord& record);
  void remove(ProcessId process, ObjectId object);

  void sample(Time hang_after);

 private:
  // The oldest signaled send of a QP that has made no progress between two samples.
  struct Waiting {
    SendStalled send;
    std::uint64_t position = 0;
    std::optional<std::uint64_t> drains_when_due;
    bool is_emitted = false;
  };

  struct Qp {
    std::uint64_t address = 0, srq = 0;
    bool is_connected = false;
    std::uint64_t tail = 0, completed = 0, received = 0, searched_until = 0;
    std::array<std::uint64_t, 2> cqs{};
    std::optional<Waiting> waiting;
    QpSampled emitted;
    std::uint64_t receives = 0;
    Time receives_changed{};
  };

  // A channel's sleeping thread, for as long as nothing happens on the channel's CQs.
  struct Sleep {
    std::uint64_t activity = 0;
    Time since{};
    bool has_work = false;
    ObjectId emitted_for{};
  };

  // All addresses are in the process's memory.
  struct Program {
    std::uint64_t post_sites = 0;
    std::map<ObjectId, Qp> qps;
    std::map<ObjectId, std::uint64_t> cq_addresses;
    std::map<std::uint64_t, std::uint64_t> channels_by_cq;
    std::map<std::uint64_t, Sleep> sleeps;  // by channel
  };

  class Look;

  Emitter& out_;
  Processes& processes_;
  StackLookup stack_;
  std::map<ProcessId, Program> programs_;
};

}  // namespace rdmasan::user
