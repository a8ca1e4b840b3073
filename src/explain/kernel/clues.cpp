#include "explain/kernel/clues.hpp"

#include <fmt/core.h>

#include <array>

#include "base/ascii.hpp"

namespace rdmasan::explain {
namespace {

// A call that waits for the callback which it may be running in.
struct Deadlock {
  std::string_view calls;
  std::string_view dispatchers;
  Resource resource;
  std::string_view deed;
  std::string_view reason;
  std::string_view remedy;
};

constexpr std::string_view cq_pollers = "ib_process_cq* ib_cq_poll_work ib_poll_handler";

constexpr auto deadlocks = std::to_array<Deadlock>({
    {"rdma_destroy_id",
     "cma_cm_event_handler cma_ib_handler cma_iw_handler cma_work_handler cma_req_handler cma_ib_req_handler "
     "iw_conn_req_handler addr_handler cma_process_remove cma_remove_one",
     Resource::cm_id, "destroyed a cm_id inside that cm_id's own event handler",
     "rdma_destroy_id waits for the mutex that rdma_cm holds while the handler runs",
     "a handler that returns a value other than 0 has rdma_cm destroy the cm_id"},
    {"ib_destroy_cm_id", "cm_process_work cm_work_handler", Resource::ib_cm_id,
     "destroyed an ib_cm id inside that id's own event handler",
     "the destroy waits for the reference that ib_cm holds while the handler runs",
     "a handler that returns a value other than 0 has ib_cm destroy the id"},
    {"ib_free_cq", cq_pollers, Resource::cq, "freed a CQ inside one of that CQ's own completion handlers",
     "ib_free_cq waits for the polling to end", "free it from a work item"},
    {"ib_drain_qp ib_drain_sq ib_drain_rq", cq_pollers, Resource::qp,
     "drained a QP inside a completion handler of that QP's own CQ",
     "the drain waits for a completion that cannot be polled until the handler returns",
     "drain it from a work item"},
});

Stack::const_iterator find_named(Stack::const_iterator from, const Stack& stack, std::string_view functions) {
  return std::find_if(from, stack.end(), [&](const Frame& f) { return is_named(f.function, functions); });
}

void say_first(Finding& finding, std::string text) {
  finding.explanation.insert(finding.explanation.begin(), std::move(text));
}

void note_cause(Finding& finding, std::string_view cause) {
  finding.details.emplace_back("cause", std::string(cause));
}

void own_handler(Finding& finding, const Reading& reading) {
  const Stack& stack = reading.stack;
  for (const Deadlock& deadlock : deadlocks) {
    const auto call = find_named(stack.begin(), stack, deadlock.calls);
    const auto dispatcher = find_named(call, stack, deadlock.dispatchers);
    // The core destroys ids from its own handlers, once it has dropped what the destroy would wait for.
    const auto caller =
        std::find_if(call, dispatcher, [](const Frame& f) { return role_of(f) != Role::core; });
    if (dispatcher == stack.end() || caller == dispatcher) continue;
    finding.resource = deadlock.resource;
    finding.message += fmt::format(": {} probably {}", finding.owner, deadlock.deed);
    finding.explanation = {fmt::format("{}, so that is a deadlock", deadlock.reason),
                           "the stack does not show that the two are the same object"};
    finding.hint = fmt::format("{} must not do that from the handler: {}", plain_function(caller->function),
                               deadlock.remedy);
    return note_cause(finding, "own-handler");
  }
}

void earlier_oops(Finding& finding, const Record& record, const Reading& reading) {
  const Stack& stack = reading.stack;
  const bool was_killed = find_named(stack.begin(), stack, "make_task_dead rewind_stack_*") != stack.end();
  if (!was_killed && !record.follows_oops) return;
  if (was_killed) {
    finding.message += ", after it had oopsed";
    finding.explanation = {
        "an oops has killed this task, and it hangs in its exit, probably on a lock that it held when it "
        "died"};
  } else {
    say_first(finding,
              "the taint D shows an earlier oops, whose task may have died with what this one waits for");
  }
  finding.hint = "look for that oops earlier in the log, and start with it";
  note_cause(finding, "earlier-oops");
}

// KASAN knows the object itself, while the stack of the access shows only what its task was doing.
void kasans_object(Finding& finding, const Record& record) {
  if (std::ranges::count(record.sections, "created", &Section::role) == 0) return;
  const Resource made = resource_in(record, "created");
  const Resource released = resource_in(record, "destroyed");
  // Other memory is made during one verb and freed during another, such as a packet.
  const bool is_clear = made == released || made == Resource::unknown || released == Resource::unknown;
  finding.resource = !is_clear ? Resource::unknown : made != Resource::unknown ? made : released;
  if (finding.resource == Resource::unknown) return;
  say_first(finding, fmt::format("the memory is {}'s, going by where it was {}", one(finding.resource),
                                 made != Resource::unknown ? "allocated" : "freed"));
}

void second_destroy(Finding& finding, const Record& record, const Reading& reading) {
  if (!reading.verb || reading.resource != finding.resource || has(reading.verb->function, "drain")) return;
  if (record.clue == Clue::underflow) {
    say_first(finding,
              fmt::format("{} was being destroyed: probably for the second time, or else a reference "
                          "to it was put twice",
                          one(finding.resource)));
  }
  // KASAN's stack of the free is the first destroy. One destroy that trips over its own free has the same
  // caller.
  const auto freed = std::ranges::find(record.sections, "destroyed", &Section::role);
  const auto has_same_call = [&](const Frame& f) {
    return !reading.consumer ||
           (f.function == reading.consumer->function && f.offset == reading.consumer->offset);
  };
  const bool was_destroyed = resource_in(record, "destroyed") == reading.resource &&
                             std::ranges::none_of(freed->frames, has_same_call);
  if (record.clue != Clue::done_twice && !was_destroyed) return;
  if (reading.consumer) finding.owner = reading.consumer->module;
  finding.message =
      fmt::format("{} probably destroyed {} twice: {}", finding.owner, one(finding.resource), record.title);
  say_first(finding,
            fmt::format("{} met {}", plain_function(reading.verb->function),
                        has(record.title, "free") ? "memory that had been freed already"
                                                  : "an entry that had been taken off its list already"));
  finding.hint = was_destroyed || !reading.consumer
                     ? "look for two paths that both release it"
                     : "`rdmasan watch -- WORKLOAD` reports a second destroy with the stack of the first";
  note_cause(finding, "second-destroy");
}

void unloaded_module(Finding& finding, const Record& record, const Reading& reading) {
  const std::string_view module = unloaded_module_run_by(record);
  if (module.empty()) return;
  finding.owner = module;
  finding.message =
      fmt::format("the kernel probably jumped into {}, which had been unloaded: {}", module, record.title);
  finding.explanation = {"no module has the address that it ran, and that is the last one that went"};
  note_cause(finding, "unloaded-module");
  finding.hint = "look for a callback, timer or work item that its exit leaves behind";
  if (!reading.rdma_frame) return;
  const Resource caller = called_back_by(reading.rdma_frame->function);
  if (caller == Resource::unknown) return;
  finding.resource = caller;
  finding.explanation.push_back(fmt::format("the RDMA core was calling the handler of {}", one(caller)));
  finding.hint = fmt::format(
      "its exit probably lacks {}; on a test machine, `rdmasan watch -- sh -c 'modprobe {}; WORKLOAD; rmmod "
      "{}'` "
      "shows what it leaves, and where it made that",
      info(caller).kernel_release, module, module);
}

void tangled(Finding& finding, const Reading& reading) {
  if (reading.role == Role::core || !reading.rdma_frame) finding.owner.clear();
  if (finding.severity == Severity::note) return;
  say_first(finding, "its stack is mixed with that of a report from another CPU, so it shows no caller");
  finding.hint =
      "a kernel with CONFIG_PRINTK_CALLER marks each line with its task, which keeps reports apart";
}

}  // namespace

void apply_clues(Finding& finding, const Record& record, Kind kind, const Reading& reading, Origin origin) {
  if (record.is_tangled) return tangled(finding, reading);
  // A session knows where each unloaded module was, and need not guess.
  if (kind == Kind::crash && origin == Origin::pasted) unloaded_module(finding, record, reading);
  if (finding.severity == Severity::note || record.ran_nameless_code) return;
  if (kind == Kind::hung_task || has(record.title, "deadlock")) own_handler(finding, reading);
  if (kind == Kind::hung_task && find_detail(finding, "cause") == nullptr)
    earlier_oops(finding, record, reading);
  if (kind != Kind::crash) return;
  kasans_object(finding, record);
  second_destroy(finding, record, reading);
}

}  // namespace rdmasan::explain
