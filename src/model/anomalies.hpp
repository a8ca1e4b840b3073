#pragma once

#include <cstdint>
#include <optional>

#include "model/misuse.hpp"

// The measurements that come with an anomaly. A trace stores them as three untyped numbers, and only this
// file knows which is which. The shim calls a struct's `pack`, and a rule calls its `of`.
namespace rdmasan {

struct AnomalyNumbers {
  std::uint64_t value = 0;
  std::uint64_t limit = 0;
  std::uint64_t detail = 0;
};

// For sq_full_of_unsignaled, sq_overrun and sq_refused, whose sends hold slots of a send queue; and for
// cq_overrun, whose signaled sends need entries of a CQ. cq_error and cq_filled have only the capacity.
struct QueueLoad {
  std::uint64_t sends = 0;
  std::uint64_t capacity = 0;
  AnomalyNumbers pack() const { return {sends, capacity}; }
  static QueueLoad of(const auto& seen) { return {seen.value, seen.limit}; }
};

// For out_of_range. For beyond_block and remote_beyond_block, `mr_length` is the size of the heap block.
struct SgeRange {
  std::int64_t offset = 0;  // from the start of the MR
  std::uint64_t length = 0;
  std::uint64_t mr_length = 0;
  AnomalyNumbers pack() const { return {static_cast<std::uint64_t>(offset), mr_length, length}; }
  static SgeRange of(const auto& seen) {
    return {static_cast<std::int64_t>(seen.value), seen.detail, seen.limit};
  }
};

// For stale_memory, stale_receive and stale_remote_key.
struct StaleMemory {
  bool was_freed = false;  // otherwise it was unmapped
  AnomalyNumbers pack() const { return {was_freed}; }
  static StaleMemory of(const auto& seen) { return {seen.value != 0}; }
};

// For released_in_flight and sends_lost: signaled sends whose completions have not been polled.
struct UncollectedSends {
  std::uint64_t count = 0;
  bool by_reset = false;  // a reset of the QP lost them, and not its destroy
  AnomalyNumbers pack() const { return {count, 0, by_reset}; }
  static UncollectedSends of(const auto& seen) { return {seen.value, seen.detail != 0}; }
};

// For first_error.
struct FailedRequest {
  std::uint64_t status = 0;             // an ibv_wc_status
  std::optional<std::uint64_t> opcode;  // an ibv_wr_opcode; a receive has none
  std::uint64_t length = 0;
  AnomalyNumbers pack() const { return {status, opcode.value_or(UINT64_MAX), length}; }
  static FailedRequest of(const auto& seen) {
    return {seen.value, seen.limit != UINT64_MAX ? std::optional(seen.limit) : std::nullopt, seen.detail};
  }
};

}  // namespace rdmasan
