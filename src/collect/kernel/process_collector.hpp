#pragma once

#include <chrono>
#include <unordered_map>

#include "collect/kernel/options.hpp"
#include "collect/kernel/process_probes.hpp"
#include "model/emitter.hpp"
#include "symbols/kernel_symbols.hpp"
#include "symbols/process_stacks.hpp"

namespace rdmasan::kernel {

// Emits what a running process makes and releases, in the same events as `run` does.
class ProcessCollector {
 public:
  // Attaches the probes, and emits the objects that the process has already. Times count from `origin`.
  ProcessCollector(pid_t pid, const CollectorOptions& options, std::chrono::steady_clock::time_point origin,
                   Emitter& out);

  // Emits all that the probes have recorded until now, and the end of the process once that has come.
  void poll();
  int fd() const { return probes_.fd(); }
  bool has_ended() const { return has_ended_; }

 private:
  struct Known {
    ObjectId id{};
    bool has_context = false;
  };
  // What a thread has done so far in the command that it is in.
  struct Command {
    std::uint64_t destroyed = 0;  // the address of the object that it is destroying
    StackId destroy_stack{};
    std::uint64_t pinned = 0;
    Resource aborted = Resource::unknown;
    std::uint64_t device = 0;
  };

  void adopt_older_objects();
  void on_record(const verb_record& record, const verb_record_with_stack* copy);
  void on_destroying(const verb_record& record, const verb_record_with_stack* copy);
  void on_refused(const verb_record& record, const Command& command, const verb_record_with_stack* copy);
  void finish_destroy(Command& command, int error);
  void add(std::uint64_t address, Created event, const verb_record& record);
  void add_fields(Created& event, std::string_view contents) const;
  void release(std::uint64_t address, StackId stack);
  void end(ProcessEnded ended);
  ObjectId id_at(std::uint64_t address) const;
  DeviceId device_at(std::uint64_t address);
  StackId stack_of(const verb_record_with_stack* copy, std::string_view verb);

  static constexpr ProcessId process{1};
  pid_t pid_;
  UniqueFd pidfd_;
  std::chrono::steady_clock::time_point origin_;
  Emitter& out_;
  std::string program_;
  NameId label_;
  KernelSymbols kernel_symbols_;
  KernelMemory memory_{kernel_symbols_};
  ProcessStacks stacks_;
  ProcessProbes probes_;
  std::unordered_map<std::uint64_t, Known> objects_;  // by kernel address
  std::map<std::uint64_t, DeviceId> devices_;
  std::map<std::uint64_t, Tally> limits_;  // by device
  std::map<ThreadId, Command> commands_;
  std::map<std::pair<const Stack*, std::string_view>, StackId> stack_ids_;
  std::uint64_t adopted_at_ = 0;
  std::uint64_t lost_ = 0;
  Time checked_{};
  int exit_status_ = 0;
  bool has_ended_ = false;
  bool has_skipped_stacks_ = false, has_failed_to_unwind_ = false;
  std::uint64_t memlock_limit_ = 0;
};

}  // namespace rdmasan::kernel
