// A mock of the kernel's side of uverbs, with one mlx5 and one EFA adapter. docs/adapters.md says what it can
// show. A function that returns int returns 0 or an errno value.
#pragma once

#include <errno.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

enum { MAX_OBJECTS = 4096, MAX_PARENTS = 6, MAX_DEPTH = 32768, PAGE = 4096 };

// An open /dev/infiniband/uverbsN.
struct file {
  const struct driver* driver;
  int fd;
  // What the provider can map from the file: doorbells, and EFA's rings.
  unsigned char* memory;
  size_t memory_used;
};

struct ring {
  unsigned char* entries;
  uint32_t count;  // a power of two
  uint32_t entry_size;
  uint32_t position;  // how many entries the adapter has read or written
  const volatile uint32_t* doorbell;
};

enum kind { FREE, PD, MR, CQ, QP, UMEM, OTHER };

// One number is an object's handle and also its pdn, cqn, qpn or umem id. No number is used twice, and 0
// means no object.
struct object {
  enum kind kind;
  uint32_t number;
  struct file* file;
  struct object* parents[MAX_PARENTS];
  unsigned children;
  union {
    uint32_t mlx5_access;
    unsigned char* umem;
    struct ring completions;
    struct {
      struct ring sends, receives;
      uint32_t send_cq, receive_cq, peer;
      uint8_t state;
    } qp;
  };
};

// The driver's own part of a command and of its response.
struct driver_data {
  const void* in;
  void* out;
  size_t out_size;
};

struct driver {
  void (*open_context)(struct driver_data data);
  // A driver that adds nothing to one of the next three responses leaves the function out.
  void (*query_device)(struct driver_data data);
  void (*alloc_pd)(struct object* pd, struct driver_data data);
  void (*create_srq)(struct object* srq, struct driver_data data);
  void (*create_cq)(struct object* cq, uint32_t entries, struct driver_data data);
  void (*create_qp)(struct object* qp, struct driver_data data);
  void (*complete_sends)(struct object* qp);
};

extern const struct driver mlx5_driver, efa_driver;

// objects.c
struct object* create_object(struct file* file, enum kind kind);
struct object* find_object(uint32_t number, enum kind kind);
// Keeps the object with this number, if there is one, from being destroyed before the child.
void hold(struct object* child, uint32_t parent);
int destroy_object(uint32_t number);
void destroy_objects_of(const struct file* file);
void complete_all_sends(void);
static inline uint32_t key_of(const struct object* mr) { return mr->number << 8; }
static inline unsigned char* entry_at(const struct ring* ring, uint32_t position) {
  return ring->entries + (size_t)(position & (ring->count - 1)) * ring->entry_size;
}

// memory.c
int attach_memory(struct file* file);
void detach_memory(struct file* file);
// Returns the offset at which the provider can map `size` fresh bytes.
uint64_t reserve_memory(struct file* file, size_t size);

// commands.c
int run_command(struct file* file, const struct ib_uverbs_cmd_hdr* header);
// Copies as much of the response as the provider has room for.
void respond(struct driver_data data, const void* response, size_t size);
_Noreturn void fail(const char* reason);

// methods.c
int run_method(struct file* file, struct ib_uverbs_ioctl_hdr* call);

// devx.c
void answer_devx_query(const unsigned char* in, unsigned char* out);
struct object* create_devx_object(struct file* file, const unsigned char* in, unsigned char* out);
