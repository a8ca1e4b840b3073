#include "shim/objects/failures.hpp"

#include <linux/capability.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "shim/objects/contexts.hpp"
#include "shim/runtime/mappings.hpp"
#include "shim/runtime/originals.hpp"
#include "shim/runtime/stacks.hpp"

namespace rdmasan::shim {
namespace {

// Returns how many objects of the kind the device can have, or 0 if that is not known.
int device_limit(const Invocation& call, Resource resource) {
  const AnyFunction query = exported_original(Api::ibv_query_device_);
  ibv_context* context =
      is_usable(call.subject) ? context_of(call.arguments[0], call.subject->resource) : nullptr;
  ibv_device_attr device{};
  if (query == nullptr || context == nullptr ||
      static_cast<int>(query(word(context), word(&device), 0, 0, 0, 0)) != 0)
    return 0;
  switch (resource) {
    case Resource::pd: return device.max_pd;
    case Resource::cq: return device.max_cq;
    case Resource::qp: return device.max_qp;
    case Resource::mr: return device.max_mr;
    case Resource::mw: return device.max_mw;
    case Resource::srq: return device.max_srq;
    case Resource::ah: return device.max_ah;
    default: return 0;
  }
}

// The program may exit as soon as its verb has failed, so rdmasan would come too late to read /proc.
void add_memlock(CreateFailedRecord& record) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return;
  bool is_exempt = false;
  read_lines("/proc/self/status", [&](const char* line) {
    if (std::string_view(line).starts_with("VmPin:"))
      record.pinned = std::strtoull(std::strchr(line, ':') + 1, nullptr, 10) << 10;
    if (std::string_view(line).starts_with("CapEff:"))
      is_exempt = (std::strtoull(std::strchr(line, ':') + 1, nullptr, 16) >> CAP_IPC_LOCK & 1) != 0;
    return true;
  });
  // That capability does not count inside a user namespace, which maps only some of the ids.
  read_lines("/proc/self/uid_map",
             [&](const char* line) { return is_exempt &= std::strstr(line, "4294967295") != nullptr; });
  if (!is_exempt) record.memlock_limit = limit.rlim_cur;
}

// Finds the first part of the range that is a hole, or that the MR could not use. Otherwise the last will do.
void add_mapping(CreateFailedRecord& record, Word start) {
  const Word end = start + record.bytes;
  const bool is_written = (record.access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)) != 0;
  copy_text(record.mapping, "none");
  for_each_mapping(start, end, [&](const Mapping& mapping) {
    if (mapping.from > start) return false;
    start = mapping.to;
    if (mapping.to < end && mapping.is_readable && (mapping.is_writable || !is_written)) return true;
    record.mapping = {};
    copy_text(record.mapping, mapping.line);
    return false;
  });
}

bool sets_up_connection(Api api) {
  constexpr std::array calls{Api::ibv_modify_qp_,     Api::rdma_bind_addr_,     Api::rdma_listen_,
                             Api::rdma_resolve_addr_, Api::rdma_resolve_route_, Api::rdma_connect_,
                             Api::rdma_accept_};
  return std::ranges::find(calls, api) != calls.end();
}

}  // namespace

Path path_in(const Invocation& modify) {
  const ibv_qp_attr& attributes = *as<ibv_qp_attr>(modify.arguments[1]);
  const ibv_ah_attr& route = attributes.ah_attr;
  Path path{.device = modify.subject->device_name,
            .port = route.port_num,
            .gid_index = route.is_global != 0 ? route.grh.sgid_index : -1,
            .peer_lid = route.dlid,
            .peer_number = attributes.dest_qp_num};
  std::ranges::copy(route.grh.dgid.raw, path.peer_gid.begin());
  return path;
}

void emit_failed_create(const Invocation& call, const CreateArguments& given) {
  const Resource resource = call.row().made;
  CreateFailedRecord record{.error = errno};
  record.head.resource = resource;
  if (record.error == EINVAL) record.limit = device_limit(call, resource);
  if (given.mr && given.mr->host_memory) {
    record.bytes = given.length;
    record.access = given.mr->access;
    if (record.error == EFAULT) add_mapping(record, *given.mr->host_memory);
  }
  // An adapter's queues are pinned too. With a limit of 0, the kernel says EPERM.
  const bool pins = given.mr
                        ? given.mr->pins()
                        : resource == Resource::cq || resource == Resource::qp || resource == Resource::srq;
  if (pins && (record.error == ENOMEM || (record.error == EPERM && given.mr))) add_memlock(record);
  record.stack = current_stack(call.api);
  send(record);
}

void emit_failed_use(const Invocation& call, int result) {
  if (!sets_up_connection(call.api) || call.subject == nullptr) return;
  const KeepErrno keep;
  CallFailedRecord record{.object = call.subject->id, .error = result == -1 ? errno : std::abs(result)};
  // A call on a cm_id that does not block is only under way.
  if (record.error == EAGAIN || record.error == EINPROGRESS || record.error == EINTR) return;
  record.stack = current_stack(call.api);
  if (call.api == Api::ibv_modify_qp_) {
    const ibv_qp& qp = *as<ibv_qp>(call.arguments[0]);
    record.qp_type = qp.qp_type;
    record.from_state = qp.state;
    record.attribute_mask = call.arguments[2];
    if ((record.attribute_mask & IBV_QP_STATE) != 0)
      record.to_state = as<ibv_qp_attr>(call.arguments[1])->qp_state;
    if ((record.attribute_mask & IBV_QP_AV) != 0) record.path = path_in(call);
  }
  send(record);
}

}  // namespace rdmasan::shim
