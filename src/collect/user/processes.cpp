#include "collect/user/processes.hpp"

#include "collect/user/pids.hpp"

namespace rdmasan::user {

void Processes::started(ProcessId id, pid_t claimed, std::string_view program) {
  std::optional<Visitor> visitor = door_.take_visitor(id);
  const pid_t pid = visitor ? visitor->pid : std::max(claimed, 0);
  if (pid == 0) {
    out_.emit(Unchecked{
        "the end, hangs and unseen calls of {}, which is in another PID namespace and could not reach "
        "rdmasan's socket; pass RDMASAN_DOOR on, or mount a --share folder there",
        true, std::string(program)});
  }
  if (const auto replaced = by_pid(pid)) {
    const std::optional<int> code = running_.extract(*replaced).mapped().exit_code;
    out_.emit(ProcessEnded{*replaced, code ? ProcessEnd::exited : ProcessEnd::execed, code.value_or(0)});
  }
  const NameId name = out_.name(program);
  running_[id] = {.pid = pid,
                  .pidfd = visitor ? std::move(visitor->pidfd) : open_pidfd(pid),
                  .program = name,
                  .root = visitor ? visitor->root : nullptr,
                  .is_visitor = visitor.has_value(),
                  .shares_pids = pid != 0 && pid == claimed};
  out_.emit(ProcessStarted{id, name, pid});
}

void Processes::active(ProcessId id) {
  if (!any_execing_) return;
  // A record that follows an ExecingRecord shows that the exec failed.
  if (const auto entry = running_.find(id); entry != running_.end()) entry->second.execing = false;
}

void Processes::crashed(ProcessId id, int signal, StackId stack) {
  const auto entry = running_.find(id);
  if (entry == running_.end()) return;
  entry->second.crash_signal = signal;
  entry->second.crash_stack = stack;
}

void Processes::exiting(ProcessId id, std::optional<int> code) {
  const auto entry = running_.find(id);
  if (entry == running_.end()) return;
  entry->second.exit_code = code;
  entry->second.exit_began = entry->second.exit_began.value_or(out_.now());
}

void Processes::execing(ProcessId id) {
  if (const auto entry = running_.find(id); entry != running_.end())
    entry->second.execing = any_execing_ = true;
}

void Processes::notice_ends() {
  for (auto& [id, process] : running_) {
    process.gone = process.pid != 0 ? has_ended(process.pid, process.pidfd) : process.exit_code.has_value();
  }
}

void Processes::emit_ends() {
  std::erase_if(running_, [&](const auto& entry) {
    const auto& [id, process] = entry;
    if (!process.gone) return false;
    const auto status = statuses_.extract(process.pid);
    if (process.crash_signal != 0) {
      out_.emit(ProcessEnded{id, ProcessEnd::killed, 0, process.crash_signal, process.crash_stack});
    } else if (process.execing) {
      out_.emit(ProcessEnded{id, ProcessEnd::execed});
    } else if (status ? status.mapped().signal == 0 : process.exit_code.has_value()) {
      out_.emit(ProcessEnded{.process = id,
                             .how = ProcessEnd::exited,
                             .code = status ? status.mapped().code : *process.exit_code,
                             .exit_took = out_.now() - process.exit_began.value_or(out_.now())});
    } else {
      out_.emit(ProcessEnded{id, ProcessEnd::killed, 0, status ? status.mapped().signal : 0});
    }
    return true;
  });
  // The other statuses are of orphans that never used RDMA, and their pids will be reused.
  std::erase_if(statuses_, [&](const auto& entry) { return !by_pid(entry.first); });
}

std::optional<ProcessId> Processes::by_pid(pid_t pid) const {
  for (const auto& [id, process] : running_) {
    if (process.pid == pid && pid != 0) return id;
  }
  return std::nullopt;
}

bool Processes::is_exiting(pid_t pid) const {
  const auto id = by_pid(pid);
  return id && running_.at(*id).exit_code;
}

pid_t Processes::pid(ProcessId id) const {
  const auto entry = running_.find(id);
  return entry == running_.end() ? 0 : entry->second.pid;
}

std::shared_ptr<const RootFolder> Processes::root(ProcessId id) const {
  const auto entry = running_.find(id);
  return entry == running_.end() ? nullptr : entry->second.root;
}

ThreadId Processes::thread(ProcessId id, std::uint32_t own_id) {
  const auto entry = running_.find(id);
  if (entry == running_.end() || entry->second.shares_pids || own_id == 0) return own_id;
  Process& process = entry->second;
  if (!process.threads.contains(own_id) && process.pid != 0 && !has_ended(process.pid, process.pidfd)) {
    for (const auto& [theirs, ours] : threads_by_own_id(process.pid)) process.threads.emplace(theirs, ours);
  }
  const auto [thread, is_gone] = process.threads.try_emplace(own_id);
  if (is_gone) thread->second = ++last_made_up_thread_;
  return thread->second;
}

std::vector<pid_t> Processes::visitors() const {
  std::vector<pid_t> pids;
  for (const auto& [id, process] : running_) {
    if (process.is_visitor) pids.push_back(process.pid);
  }
  return pids;
}

NameId Processes::program(ProcessId id) const {
  const auto entry = running_.find(id);
  return entry == running_.end() ? NameId::none : entry->second.program;
}

}  // namespace rdmasan::user
