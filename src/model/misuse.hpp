#pragma once

#include <cstdint>

// The enumerations of events that the shim uses too. Traces store their numbers, so add only at the end.
namespace rdmasan {

// What was wrong with a handle that a verb was given.
enum class Misuse : std::uint8_t { null, destroyed, being_destroyed, inherited };

enum class EventKind : std::uint8_t { completion, async, cm };

// What went wrong on a program's data path. Unless a line says otherwise, an AnomalySeen's `object` is the QP
// or SRQ, and its `other` is the MR. anomalies.hpp has the measurements that come with each kind.
enum class Anomaly : std::uint8_t {
  sq_full_of_unsignaled,  // a send was posted to a queue that unsignaled sends had filled
  sq_overrun,             // the provider took more sends than the queue's depth
  sq_refused,             // the provider refused a send because the queue was full
  sq_retry_worked,        // a post succeeded after such a refusal
  cq_overrun,             // the CQ `object` is owed more completions than it can hold
  cq_error,               // the program got IBV_EVENT_CQ_ERR for the CQ `object`
  dead_key,               // an SGE has the key of a deregistered MR
  foreign_key,            // an SGE's MR belongs to another PD
  out_of_range,           // an SGE reaches outside its MR
  no_access,              // the device must write to an MR that does not allow local writes
  stale_memory,           // an SGE's memory was freed or unmapped, at the stack `other_ended`
  unknown_key,            // an SGE has a key that no MR has
  released_in_flight,     // the MR or AH `other` was released while uncollected sends needed it
  sends_lost,             // a reset or destroy dropped sends whose completions the CQ `other` was owed
  cq_lived_on,            // the CQ `object` was used again after sends were lost from it
  lost_send_collected,    // a send that a reset seemed to have dropped completed after all
  dead_qp_completed,      // a completion was polled for a destroyed QP, which is both `object` and `other`
  first_error,            // the QP's first failed completion that is not a flush
  stale_receive,  // a message was received into memory that was given up after the post, at `other_ended`
  released_under_receive,  // a receive failed, and its MR had been deregistered after the post
  stale_remote_key,        // a remote key is that of an MR of this run whose memory was given up
  beyond_block,            // an SGE runs past the end of the heap block at which its MR begins
  remote_beyond_block,     // the same for the range of a remote key
  cq_filled,  // the CQ `object` was full when one of its QPs failed, and receives never completed
};

}  // namespace rdmasan
