#pragma once

#include "shim/abi/protocol.hpp"

// The shim's end of the shared ring.
namespace rdmasan::shim {

// Null outside `rdmasan run`, and then every hook only forwards.
Shared* session();
// The value of `session_variable` that led there.
const char* session_path();

// 0 until this process has sent something. A forked child starts again from 0.
inline constinit std::atomic<std::uint32_t> process_id{};

// Introduces the process if need be.
std::uint32_t this_process();
// Also false in a vfork child, which shares its parent's memory.
bool is_introduced();
// Whether this process has been introduced, or one that it was forked from.
bool has_met_rdma();
void forget_process_after_fork();

inline std::uint32_t new_id() { return session()->last_id.fetch_add(1, std::memory_order_relaxed) + 1; }

// Returns the ring's position after the record, or 0 if it was dropped.
std::uint64_t send_bytes(Head& head, std::size_t size);

template <class Record>
std::uint64_t send(Record&& record) {
  static_assert(sizeof record <= max_record_size);
  return send_bytes(record.head, sizeof record);
}

// For news that does not make this a process that uses RDMA. It is safe in a vfork child.
void send_anonymously(Head& head, std::size_t size);

// With --abort-on-error, this waits in a call that may be an error until rdmasan has judged it.
void pause_for_judgement(std::uint32_t stack);

// Once for each gap and kind.
void emit_gap(Gap gap, Resource resource = Resource::unknown);

// Wakes the reader, and waits a bounded time for `progress` to reach `wanted`. False if the reader is gone or
// too slow.
bool wait_for_reader(const std::atomic<std::uint64_t>& progress, std::uint64_t wanted);

}  // namespace rdmasan::shim
