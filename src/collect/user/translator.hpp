#pragma once

#include <set>
#include <unordered_map>
#include <utility>

#include "analysis/ledger/names.hpp"
#include "collect/user/hangs.hpp"
#include "collect/user/processes.hpp"
#include "collect/user/stack_translator.hpp"
#include "shim/abi/protocol.hpp"

namespace rdmasan::user {

// A thread that waits until --abort-on-error has judged its call.
struct PausedCall {
  ThreadId thread = 0;
  StackId stack{};
};

// Turns the shim's records into events.
class Translator {
 public:
  Translator(Emitter& out, const Names& names, Processes& processes,
             std::vector<std::string> allowed_unwatched)
      : out_(out), names_(names), processes_(processes), allowed_unwatched_(std::move(allowed_unwatched)) {}

  void translate(const shim::Head& head);
  // Emits CallEntered for the calls that have not returned yet. Most return before this, and need no event.
  void announce_open_calls();
  void look_for_hangs(Time hang_after) { hangs_.sample(hang_after); }
  void forget_open_calls(const Lost& loss);
  void note_unwatched(const fs::path& program, shim::Obstacle obstacle);

  std::size_t faults_injected() const { return faults_injected_; }
  // Whether a process has begun to wait for a netlink snapshot since this was last asked.
  bool take_snapshot_request() { return std::exchange(snapshot_requested_, false); }
  std::vector<PausedCall> take_paused_calls() { return std::exchange(paused_, {}); }
  // Whether there are calls that only the netlink snapshot can show.
  bool relies_on_snapshot() const { return relies_on_snapshot_; }

 private:
  struct OpenCall {
    CallEntered entry;
    bool announced = false;
  };

  void on(const shim::DeviceRecord& record);
  void on(const shim::CreatedRecord& record);
  void on(const shim::CreateFailedRecord& record);
  void on(const shim::CallFailedRecord& record);
  void on(const shim::ConnectedRecord& record);
  void on(const shim::EnteredRecord& record);
  void on(const shim::ReturnedRecord& record);
  void on(const shim::MisusedRecord& record);
  void on(const shim::GapRecord& record);
  void on(const shim::AnomalyRecord& record);
  void on(const shim::CountsRecord& record);

  ThreadId thread_of(const shim::Head& head) {
    return processes_.thread(ProcessId{head.process}, head.thread);
  }
  StackId stack(std::uint32_t shim_id) const { return stacks_.find(shim_id); }

  Emitter& out_;
  const Names& names_;
  Processes& processes_;
  std::vector<std::string> allowed_unwatched_;
  StackTranslator stacks_{out_, processes_};
  std::unordered_map<std::uint32_t, DeviceId> devices_;
  std::unordered_map<std::uint32_t, std::string> device_names_;
  std::map<std::string, DeviceId> devices_by_name_;
  Hangs hangs_{out_, processes_, [this](std::uint32_t id) { return stack(id); }};
  std::vector<OpenCall> calls_;  // of all threads, oldest first
  std::vector<PausedCall> paused_;
  std::set<std::pair<fs::path, shim::Obstacle>> unwatched_;
  bool snapshot_requested_ = false;
  bool relies_on_snapshot_ = false;
  std::size_t faults_injected_ = 0;
};

}  // namespace rdmasan::user
