#include "explain/user/advice.hpp"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/ascii.hpp"
#include "model/releases.hpp"
#include "model/rules.hpp"
#include "model/verb_failures.hpp"
#include "model/verbs_libraries.hpp"

namespace rdmasan::explain {
namespace {

// What `run` adds to a failure. It does not report queries, nor destroys that fail with another error than
// EBUSY.
struct Check {
  std::string_view verbs;
  int error;  // 0: any
  std::string_view shows;
};

constexpr auto checks = std::to_array<Check>({
    {"ibv_destroy_* ibv_dealloc_* ibv_dereg_mr", EBUSY,
     "names the objects that still used it, and where each was made"},
    {"ibv_reg_mr*", EFAULT, "shows what is mapped at that address"},
    {"ibv_modify_qp", 0, "shows the transition, with the missing attributes or both GIDs"},
    {"ibv_post_send", ENOMEM, "shows whether unsignaled sends had filled the queue"},
    {"ibv_create_* ibv_alloc_* ibv_reg_* rdma_create_*", ENOMEM,
     "shows how many the process held, and from where"},
    {"ibv_create_* ibv_alloc_* ibv_reg_* ibv_open_device rdma_create_* rdma_bind_addr rdma_listen "
     "rdma_resolve_* "
     "rdma_connect rdma_accept mlx5dv_create_qp mlx5dv_devx_obj_create",
     0, "shows the call's stack and its errno"},
});

// Stands for the module of a frame that is rdma-core's by its name, where the log shows only a file and line.
constexpr std::string_view rdma_core = "rdma-core";

// What rdma-core allocates once, or for itself, and keeps until the process ends.
constexpr std::string_view own_allocations =
    "ucma_init* ucma_open_device ucma_get_device sync_devices_list ibverbs_init ibverbs_get_device_list "
    "ibv_get_device_list* load_driver* verbs_register_driver* ibv_fork_init";

std::string run_hint(std::string_view shows) { return fmt::format("`rdmasan run -- PROGRAM` {}", shows); }

void advise_on_call(Finding& finding, const FailedVerb& failed) {
  finding.message =
      fmt::format("{} failed{}{}", failed.call, failed.library.empty() ? "" : " in ", failed.library);
  if (failed.error != 0) finding.message += fmt::format(": {}", std::strerror(failed.error));
  finding.variant = fmt::format("{} {}", failed.call, failed.error);
  add_details(finding,
              {{"call", failed.call}, {"errno", failed.error != 0 ? integer(failed.error) : Detail()}});
  // libfabric warns of each feature that it tries in vain.
  const bool is_lacking =
      failed.error == EOPNOTSUPP || failed.error == EPROTONOSUPPORT || failed.error == ENOSYS;
  if (is_lacking) {
    finding.explanation.emplace_back("the device or its driver lacks that feature");
    if (failed.library.empty() || failed.library == "libfabric") finding.severity = Severity::note;
    return;
  }

  const bool may_be_memlock = may_lack_locked_memory(failed.call, failed.error);
  const std::string_view causes =
      usual_causes(failed.call, failed.error == 0 && may_be_memlock ? ENOMEM : failed.error);
  if (may_be_memlock) {
    finding.explanation.emplace_back(
        failed.shows_memlock_limit
            ? "probably it is the limit on locked memory, since the line shows that there is one"
            : "the commonest cause is the limit on locked memory");
  }
  if (!causes.empty())
    finding.explanation.push_back(
        fmt::format("{} {}", may_be_memlock ? "other causes:" : "usual causes:", causes));
  if (failed.error == 0) finding.explanation.emplace_back("the line gives no errno, which would say more");

  const auto* check = std::ranges::find_if(checks, [&](const Check& row) {
    return (row.error == 0 || row.error == failed.error) && fits_any(failed.call, row.verbs);
  });
  if (may_be_memlock) {
    finding.hint = fmt::format("{}. If it is that, {}",
                               run_hint("shows the limit that the job really has, beside what it had pinned"),
                               memlock_remedy);
  } else if (failed.call == "ibv_create_ah" && failed.error != ENOMEM) {
    finding.hint = "`ibv_devinfo -v` lists each port's GIDs with their indexes";
  } else if (failed.error == EREMOTEIO) {
    finding.hint = "`ibv_devinfo` shows the firmware's version, which the vendor will ask for";
  } else if (check != checks.end()) {
    finding.hint = run_hint(check->shows);
  }
}

void advise_on_completion(Finding& finding, const FailedVerb& failed, const CompletionStatus& status) {
  finding.message = fmt::format("a work request of {} failed with IBV_WC_{}", failed.library, status.name);
  finding.variant = status.name;
  finding.details.emplace_back("status", fmt::format("IBV_WC_{}", status.name));
  if (status.name == "WR_FLUSH_ERR") {
    finding.severity = Severity::note;
    finding.hint =
        "a flush only follows a disconnect or another failure, so look for that here or at the peer";
    return;
  }
  if (!status.likely_cause.empty())
    finding.explanation.push_back(fmt::format("usually {}", status.likely_cause));
  finding.hint = status.may_be_peers
                     ? "see whether the peer had failed first; `ib_write_bw` between the two ports shows "
                       "whether they reach each other"
                     : run_hint("shows the request that failed first, and checks its SGEs against the MRs");
}

std::string_view exported_name(std::string_view function) {
  function = stripped(function, "_");
  // The versions of a symbol end in "_1_1" and the like.
  while (function.size() > 2 && is_digit(function.back()) && function[function.size() - 2] == '_')
    function.remove_suffix(2);
  return function;
}

bool is_rdma_cores(const Frame& frame) {
  if (is_verbs_library(frame.module) || is_inline_verb(frame)) return true;
  if (!frame.module.empty()) return false;
  return fits_any(exported_name(frame.function),
                  "ibv_* verbs_open_device verbs_init_and_alloc_context ucma_* mlx5dv_* efadv_* "
                  "rdma_create_id rdma_create_ep rdma_create_qp* rdma_create_srq* rdma_create_event_channel "
                  "rdma_resolve_addr rdma_bind_addr") ||
         fits_any(frame.file, "*/libibverbs/* */librdmacm/*");
}

}  // namespace

Diagnosis diagnose(const FailedVerb& failed) {
  Diagnosis diagnosis{.finding = {.rule = &log_verb_rule,
                                  .severity = Severity::warning,
                                  .resource = failed.operation.resource,
                                  .owner = std::string(failed.library)}};
  Finding& finding = diagnosis.finding;
  if (failed.status) {
    advise_on_completion(finding, failed, completion_status(*failed.status));
  } else {
    advise_on_call(finding, failed);
  }
  diagnosis.key = fmt::format("verb {} {}", info(finding.resource).id, finding.message);
  return diagnosis;
}

std::optional<Diagnosis> diagnose(HeapLeak leak) {
  Stack& stack = leak.stack;
  const auto outermost = std::find_if(stack.rbegin(), stack.rend(), is_rdma_cores);
  if (outermost == stack.rend()) return std::nullopt;
  const auto caller = outermost.base();
  // librdmacm opens each device once, for all its users.
  const bool is_cms = fits_any(outermost->function, "rdma_*") || outermost->module.starts_with("librdmacm");
  const bool is_own = std::any_of(stack.begin(), caller, [&](const Frame& f) {
    return fits_any(exported_name(f.function), own_allocations) || (is_cms && has(f.function, "open_device"));
  });
  const auto maker = std::find_if(outermost, stack.rend(), [](const Frame& f) {
    const Operation operation = operation_named(f.function);
    return operation.action == Action::create && operation.resource != Resource::unknown;
  });
  const bool is_object = !is_own && maker != stack.rend();
  const std::string user = caller == stack.end()      ? ""
                           : caller->function.empty() ? caller->module
                                                      : caller->function;

  Diagnosis diagnosis{
      .finding = {.rule = &log_verb_rule,
                  .severity = leak.is_certain && !is_own ? Severity::warning : Severity::note,
                  .resource = is_object ? operation_named(maker->function).resource : Resource::other,
                  .count = std::max<std::uint64_t>(std::min<std::uint64_t>(leak.blocks, UINT32_MAX), 1),
                  .bytes = leak.bytes,
                  .owner = caller == stack.end() ? "" : caller->module}};
  Finding& finding = diagnosis.finding;
  const std::string_view verb = exported_name((is_object ? maker : outermost)->function);
  finding.message = fmt::format("{} {} {}", user.empty() ? "a program" : user,
                                leak.is_certain ? "leaked" : "may have leaked",
                                is_object ? one(finding.resource) : "memory that rdma-core allocated");
  if (is_own)
    finding.message = "rdma-core kept its list of devices, or other memory of its own, until the exit";
  finding.explanation.push_back(fmt::format("{} found {} to memory that was allocated in {}", leak.checker,
                                            leak.is_certain ? "no pointer" : "only an inner pointer",
                                            verb.empty() ? outermost->module : verb));
  finding.variant = user;
  finding.details.emplace_back("checker", std::string(leak.checker));
  if (is_object) {
    const std::string_view release =
        verb == "rdma_create_ep" ? "rdma_destroy_ep"
                                 : user_release_of(finding.resource, {{.function = std::string(verb)}});
    finding.explanation.push_back(
        fmt::format("either {} was never called for it, or that call failed", release));
    finding.hint =
        run_hint("shows which, with the objects that held it and where its siblings were released");
  }
  diagnosis.key = fmt::format("heap {} {} {}", to_string(finding.severity), finding.owner, finding.message);

  // The frames inside the verb are the provider's and the allocator's.
  stack.erase(stack.begin(), std::prev(is_object ? maker.base() : caller));
  const auto first_caller = std::find_if(stack.rbegin(), stack.rend(), is_rdma_cores).base();
  for (auto frame = stack.begin(); frame != first_caller; ++frame) {
    if (frame->module.empty()) frame->module = rdma_core;
  }
  finding.stacks.push_back({"created", "allocated in", std::move(stack), finding.owner});
  return diagnosis;
}

}  // namespace rdmasan::explain
