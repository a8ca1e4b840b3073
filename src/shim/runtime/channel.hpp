#pragma once

#include "shim/abi/protocol.hpp"

// The shim's end of the shared ring.
namespace rdmasan::shim {

// Returns null outside `rdmasan run`, and then every hook only forwards its call.
Shared* session();

// This is 0 until the process has been announced to the reader. A forked child starts again from 0.
inline constinit std::atomic<std::uint32_t> process_id{};

// Returns `process_id`, and announces the process first if need be.
std::uint32_t this_process();
std::uint32_t this_thread();
// The sender that a signal from rdmasan has. It is 0 in another PID namespace, and before the announcement.
pid_t reader_pid();
// Runs after each announcement. The core leaves it to the hooks, or to a test, to define this.
void after_announcement();
// Returns false in a vfork child too, although that shares its parent's `process_id`.
bool is_announced();
// Whether this process, or one that it was forked from, has been announced.
bool has_used_rdma();
void forget_process_after_fork();

inline std::uint32_t new_id() { return session()->last_id.fetch_add(1, std::memory_order_relaxed) + 1; }

inline std::uint32_t id_of(const Content& content) {
  const std::uint32_t shared = session()->shared_ids.id_of(content);
  return shared != 0 ? shared : new_id();
}

// Returns the ring's position after the record, or 0 if it was dropped.
std::uint64_t send_bytes(Head& head, std::size_t size);

template <class Record>
std::uint64_t send(Record&& record) {
  static_assert(sizeof record <= max_record_size);
  return send_bytes(record.head, sizeof record);
}

// Sends a record without announcing the process as a user of RDMA. It is safe in a vfork child.
void send_anonymously(Head& head, std::size_t size);

// With --abort-on-error, waits in a call that may be an error until rdmasan has judged the call.
void pause_for_judgement(std::uint32_t stack);

// Sends a GapRecord, but only once for each gap and kind of resource.
void emit_gap(Gap gap, Resource resource = Resource::unknown);

// Wakes the reader, and waits a bounded time for `progress` to reach `wanted`. Returns false if the reader is
// gone or too slow.
bool wait_for_reader(const std::atomic<std::uint64_t>& progress, std::uint64_t wanted);

}  // namespace rdmasan::shim
