// The records that the BPF programs write to the ring buffer. They identify objects and devices by kernel
// address, and the translator turns the addresses into ledger ids.
#pragma once

#include "map_values.h"

enum {
  MAX_FRAMES = 40,
  FRAME_TEXT_SIZE = 128,
  NAME_SIZE = 64,
  TASK_NAME_SIZE = 16,
  MAX_PARENTS = 4,
  DRIVER_OPS = 3,  // post_send, post_recv and poll_cq
};

// Each record is a struct record, or begins with one if a longer struct is named here.
enum record_type {
  RECORD_STACK,   // struct stack_record
  RECORD_DEVICE,  // struct device_record
  RECORD_DEVICE_FREED,
  RECORD_MODULE_FOUND,   // struct module_record: the module is older than the watch
  RECORD_MODULE_LOADED,  // struct module_record
  RECORD_MODULE_FREED,   // struct module_record
  RECORD_CREATED,        // struct created_record; a cm_id sends another when it is bound to a device
  RECORD_UNLISTED,       // the subject has left restrack, so it is about to be freed
  RECORD_ENTERED,
  RECORD_RETURNED,     // value: the call's result
  RECORD_SHARE_TAKEN,  // subject: the pool CQ; value: the number of CQ entries
  RECORD_SHARE_RETURNED,
  RECORD_LISTENING,
  RECORD_ESTABLISHED,
  RECORD_DISCONNECTED,
  RECORD_QUEUE,           // struct queue_record: the final counts of a QP that is being destroyed
  RECORD_QUEUE_FAILED,    // subject: a QP that has entered the error state
  RECORD_RW_REINIT,       // struct rw_record: a live context was initialised again
  RECORD_RW_ORPHANED,     // struct rw_record: a context has outlived its QP
  RECORD_POSTED_TO_DEAD,  // subject: a QP whose destroy had begun
  // For the next four, value is the number of the module that acts, or 0.
  RECORD_REGISTERED,
  RECORD_UNREGISTERED,
  RECORD_REFERENCE_TAKEN,
  RECORD_REFERENCE_PUT,
};

// Each module that imports from the RDMA core gets a new number at each load. The core's own modules share
// one, and all other code has none.
enum { NO_MODULE, CORE_MODULE, FIRST_RDMA_MODULE };

// The calls whose entry and return are both recorded.
enum scope_kind {
  SCOPE_DESTROY,
  SCOPE_FREE_CQ,  // ib_free_cq returns void, so only RECORD_UNLISTED shows that it worked
  SCOPE_DISCONNECT,
  SCOPE_DRAIN,
  SCOPE_UNLOAD,  // the entry is a struct module_record
  SCOPE_REMOVE_DEVICE,
  SCOPE_ADD_CLIENT,
  SCOPE_CREATE_QP,     // subject: the cm_id
  SCOPE_FILL_MR_POOL,  // subject: the QP
};

struct object_ref {
  __u64 address;
  __u32 number;  // the restrack id, which identifies an object that is older than the watch
  __u8 kind;     // a row of model/resource_table.h
  __u8 listed;   // whether netlink lists the object, so that `number` is valid
};

struct record {
  __u64 time;
  __u64 stack;  // the key of an earlier stack_record, or 0
  __u64 device;
  __s64 value;
  struct object_ref subject;
  __u32 thread;
  __u8 type;
  __u8 scope;
};

struct created_record {
  struct record head;
  struct object_ref parents[MAX_PARENTS];
  __u64 creation;  // see struct block
  char owner[NAME_SIZE];
  char task[TASK_NAME_SIZE];
  __u8 of_process;
};

struct stack_record {
  struct record head;  // value: the number of frames
  char frames[MAX_FRAMES][FRAME_TEXT_SIZE];
};

struct device_record {
  struct record head;  // value: the device's netlink index
  char name[NAME_SIZE];
  char driver[NAME_SIZE];
  char ops[DRIVER_OPS][FRAME_TEXT_SIZE];
  __u32 completion_vectors;
};

struct extent {
  __u64 start;
  __u64 size;
};

struct module_record {
  struct record head;  // value: the module's number
  char name[NAME_SIZE];
  struct extent code, constants, variables;
};

struct queue_record {
  struct record head;  // value: last_missed_kprobe_ns at that moment
  struct queue queue;
};

struct rw_record {
  struct record head;  // subject: the QP; stack and value: the stack of the first init, and the bytes it took
  __u64 second_stack;
};
