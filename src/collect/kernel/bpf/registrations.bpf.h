// Follows what modules register for the RDMA core to call. Each registration belongs to the module that holds
// its callback.
#pragma once

#include "objects.bpf.h"

// Records that a module registers or references `subject`, or has stopped.
static __always_inline int send_about_module(enum record_type type, struct object_ref subject, __u64 device,
                                             __u16 module, __u64 stack) {
  send_device_once(device);
  struct record* record = begin_record(type, sizeof *record);
  if (!record) return 0;
  record->subject = subject;
  record->device = device;
  record->value = module;
  record->stack = stack;
  send_record(record);
  return 0;
}

static __always_inline int send_registration(void* ctx, enum record_type type, enum resource kind,
                                             __u64 object, __u64 device, __u64 callback) {
  const __u16 module = module_at(callback);
  if (module < FIRST_RDMA_MODULE) return 0;
  const __u64 stack = current_stack(ctx);
  return send_about_module(type, (struct object_ref){.address = object, .kind = kind}, device, module, stack);
}

static __always_inline int send_event_handler(void* ctx, enum record_type type) {
  const __u64 handler = argument(ctx, 0);
  return send_registration(ctx, type, RESOURCE_event_handler, handler,
                           POINTER(ib_event_handler, handler, device),
                           POINTER(ib_event_handler, handler, handler));
}

FEXIT(ib_register_event_handler) { return send_event_handler(ctx, RECORD_REGISTERED); }
FENTRY(ib_unregister_event_handler) { return send_event_handler(ctx, RECORD_UNREGISTERED); }

static __always_inline int send_client(void* ctx, enum record_type type) {
  const __u64 client = argument(ctx, 0);
  return send_registration(ctx, type, RESOURCE_client, client, 0,
                           POINTER(ib_client, client, remove) ?: POINTER(ib_client, client, add));
}

FEXIT(ib_register_client) { return (int)result(ctx) ? 0 : send_client(ctx, RECORD_REGISTERED); }
FENTRY(ib_unregister_client) { return send_client(ctx, RECORD_UNREGISTERED); }

static __always_inline int send_mad_agent(void* ctx, enum record_type type, __u64 agent) {
  return send_registration(
      ctx, type, RESOURCE_mad_agent, agent, POINTER(ib_mad_agent, agent, device),
      POINTER(ib_mad_agent, agent, recv_handler) ?: POINTER(ib_mad_agent, agent, send_handler));
}

// ib_register_mad_agent has too many arguments for fexit, but it fires this tracepoint when it has succeeded.
TRACEPOINT(ib_mad_create_agent) {
  return send_mad_agent(ctx, RECORD_REGISTERED,
                        ctx->args[0] + bpf_core_field_offset(struct ib_mad_agent_private, agent));
}
FENTRY(ib_unregister_mad_agent) { return send_mad_agent(ctx, RECORD_UNREGISTERED, argument(ctx, 0)); }

static __always_inline int send_ib_cm_id(void* ctx, enum record_type type, __u64 id) {
  if (is_error(id)) return 0;
  return send_registration(ctx, type, RESOURCE_ib_cm_id, id, POINTER(ib_cm_id, id, device),
                           POINTER(ib_cm_id, id, cm_handler));
}

FEXIT(ib_create_cm_id) { return send_ib_cm_id(ctx, RECORD_REGISTERED, result(ctx)); }
// ib_cm makes the id of an incoming connection, and the listener's owner takes it over by replying.
FENTRY(ib_send_cm_rep) { return send_ib_cm_id(ctx, RECORD_REGISTERED, argument(ctx, 0)); }
// Unlike ib_destroy_cm_id, this also sees the ids that ib_cm destroys because their handler has asked it to.
FENTRY(cm_destroy_id) {
  const __u64 id = argument(ctx, 0);
  // The id may have been given another handler since it was made.
  const struct object_ref subject = {.address = id, .kind = RESOURCE_ib_cm_id};
  const int is_cores = module_at(POINTER(ib_cm_id, id, cm_handler)) == CORE_MODULE;
  return send_about_module(RECORD_UNREGISTERED, subject, 0, NO_MODULE, is_cores ? 0 : current_stack(ctx));
}
