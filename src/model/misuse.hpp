#pragma once

#include <cstdint>

// The part of the events' vocabulary that the shim shares. Traces store these numbers: add at the end.
namespace rdmasan {

// What was wrong with a handle that a verb was given.
enum class Misuse : std::uint8_t { null, destroyed, being_destroyed, inherited };

enum class EventKind : std::uint8_t { completion, async, cm };

// `object` is the QP or SRQ that was posted to, unless said otherwise.
enum class Anomaly : std::uint8_t {
  sq_full_of_unsignaled,  // value: outstanding sends; limit: the depth
  sq_overrun,             // the same, and the provider took the post
  sq_refused,             // the same, and the provider refused it
  sq_retry_worked,        // a post succeeded after a refusal
  cq_overrun,             // object: the CQ; value: uncollected signaled sends; limit: its size
  cq_error,               // object: the CQ, for which the program got IBV_EVENT_CQ_ERR
  dead_key,               // other: the MR, for this and the next four
  foreign_key,
  out_of_range,  // value: the offset into the MR, signed; detail: the length; limit: the MR's length
  no_access,
  stale_memory,  // other_ended: where the memory was given up; value: 1 if by free, else 0
  unknown_key,
  released_in_flight,   // other: the MR or AH; value: the uncollected sends that need it
  sends_lost,           // value: how many; other: the send CQ; detail: 1 by a reset, 0 by a destroy
  cq_lived_on,          // object: a CQ that was used after sends were lost from it
  lost_send_collected,  // after a reset, one turned up after all
  dead_qp_completed,    // object: the destroyed QP; other_created and other_ended: its stacks
  first_error,  // value: the status; limit: the request's opcode, or ~0 for a receive; detail: its length
};

}  // namespace rdmasan
