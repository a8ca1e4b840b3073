#pragma once

#include <sys/types.h>

#include <map>
#include <span>

#include "base/unique_fd.hpp"

// What the kernel says of the processes that `run` follows. Pids are those of rdmasan's own namespace.
namespace rdmasan::user {

// Returns false once descriptors run short, because reports and symbols need some too.
bool is_affordable(const UniqueFd& fd);
// Returns no descriptor if it is not affordable.
UniqueFd open_pidfd(pid_t pid);
// It goes by the pid only if there is no descriptor.
bool has_ended(pid_t pid, const UniqueFd& pidfd);

// Whether the thread's process descends from us, or is or descends from one of `others`. Orphans do descend
// from us, because we are their subreaper.
bool descends_from_us(pid_t thread, std::span<const pid_t> others = {});

// Returns the ids of a process's threads, by the ids that they have in its own PID namespace.
std::map<pid_t, pid_t> threads_by_own_id(pid_t process);

}  // namespace rdmasan::user
