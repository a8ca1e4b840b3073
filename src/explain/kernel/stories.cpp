#include "explain/kernel/stories.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "explain/kernel/waits.hpp"
#include "model/kernel_names.hpp"

namespace rdmasan::explain {
namespace {

constexpr double longest_removal = 60;  // seconds from "removing device" to the report

constexpr std::string_view lines_hint =
    "the kernel's scripts/decode_stacktrace.sh gives each frame its file and line";

std::string name(const Frame& frame) {
  return frame.function.empty() ? frame.file : std::string(plain_function(frame.function));
}

std::string watch_hint(std::string_view unknown, std::string_view command) {
  // Unloading a driver takes its devices down, and can crash a kernel that has leaked.
  const bool unloads = command.find("rmmod") != std::string_view::npos;
  return fmt::format("the log cannot tell {}; {}`rdmasan watch -- {}` would", unknown,
                     unloads ? "on a test machine, " : "", command);
}

class Story {
 public:
  Story(Finding& finding, const Record& record, const Reading& reading)
      : finding_(finding),
        record_(record),
        reading_(reading),
        rdma_frame_(reading.rdma_frame.value_or(Frame{})) {
    finding_.resource = reading_.resource;
    finding_.owner = reading_.consumer ? reading_.consumer->module : rdma_frame_.module;
  }

  void kmemleak() {
    const std::string_view noun = info(finding_.resource).noun;
    const bool is_object = finding_.resource != Resource::unknown;
    // The core allocates an object for its caller. Anything else belongs to whoever allocated it.
    if (!is_object || reading_.role == Role::driver || finding_.resource == Resource::gid)
      finding_.owner = rdma_frame_.module;
    if (!is_object) finding_.resource = Resource::other;
    const bool is_for_another = reading_.consumer && reading_.consumer->module != finding_.owner;
    const std::string user = is_for_another && reading_.consumer ? reading_.consumer->module : "";
    finding_.message = is_object
                           ? fmt::format("{} leaked memory that belongs to its {}", finding_.owner, noun)
                           : fmt::format("{} leaked memory in {}", finding_.owner, name(rdma_frame_));
    if (is_for_another) finding_.message += ", made for " + user;
    say("kmemleak found no pointer to what was allocated under {}", name(rdma_frame_));
    if (!is_object) say("it is no verbs object, only memory that RDMA code asked for");
    say_path();
    if (is_object && reading_.role == Role::driver) {
      say("either the driver's destroy does not free it, or {} never destroyed the {}",
          is_for_another ? user : "its user", info(finding_.resource).short_noun);
    }
    if (!is_object) {
      finding_.hint =
          fmt::format("follow that pointer from {}, through its error paths first", name(rdma_frame_));
    } else if (finding_.resource == Resource::gid) {
      finding_.hint =
          "an entry is freed with its last reference, so look for a QP, AH or cm_id that kept one";
    } else if (!reading_.consumer) {
      finding_.hint = "look for a path that skips its free, such as that of a create which fails halfway";
    } else {
      finding_.hint = watch_hint(
          finding_.resource == Resource::rw_ctx ? "whether it was initialised twice or never destroyed"
          : reading_.role == Role::driver       ? "which of the two it is"
                                                : "where the rest of its connection was released",
          "WORKLOAD");
    }
  }

  void restrack() {
    finding_.resource = Resource::unknown;
    finding_.owner.clear();
    if (!record_.subject.empty()) finding_.devices = {record_.subject};
    finding_.message = "RDMA objects were still alive" + while_removing();
    if (record_.objects.empty()) {
      say("the core's resource tracker was not empty, and this warning names neither object nor owner");
      return hint_at_holder();
    }
    Table& table = finding_.tables.emplace_back(Table{"objects"});
    const TrackedObject* blamed = &record_.objects.front();
    std::vector<std::string> lines;
    for (const TrackedObject& object : record_.objects) {
      // The core makes pool CQs and a cm_id's QP in its own name, but for someone else.
      if (is_core_module(blamed->creator) && !is_core_module(object.creator)) blamed = &object;
      const ResourceInfo& kind = info(resource_named(object.type));
      table.rows.push_back({{"resource", std::string(kind.id)}, {"owner", object.creator}});
      const std::string line =
          fmt::format("{} made by {}{}", object.type, object.is_user ? "process " : "", object.creator);
      if (std::find(lines.begin(), lines.end(), line) == lines.end()) lines.push_back(line);
    }
    finding_.resource = resource_named(blamed->type);
    finding_.owner = blamed->creator;
    finding_.message = fmt::format("{}'s {} was still alive{}", finding_.owner, info(finding_.resource).noun,
                                   while_removing());
    say("the resource tracker listed {}: {}", counted(record_.objects.size(), "object"), join(lines, "; "));
    finding_.hint = watch_hint("where they were made, or where their release is missing", removal_command());
  }

  // The inline wrappers warn of any error. ib_free_cq has checked for users of the CQ before it gets that
  // far.
  void failed_destroy() {
    finding_.resource = resource_named(record_.subject);
    const bool may_be_in_use = (finding_.resource == Resource::cq || finding_.resource == Resource::srq) &&
                               !(reading_.verb && is_named(reading_.verb->function, "ib_free_cq"));
    finding_.message =
        fmt::format("{} failed to destroy {}{}", may_be_in_use ? "the kernel" : "the driver",
                    one(finding_.resource), reading_.consumer ? ", for " + finding_.owner : "");
    if (may_be_in_use) {
      say("either a QP that uses it had not been destroyed, or the driver failed");
    } else if (finding_.resource == Resource::cq) {
      say("this check is reached only when no QP uses the CQ, so the fault is the driver's or the device's");
    } else {
      say("the device has failed{}",
          finding_.resource == Resource::pd ? ", or it still has an object on that PD" : "");
    }
    say_path();
    finding_.hint = "the driver's own lines just before the warning may give the reason";
  }

  bool warning() {
    if (record_.clue == Clue::failed_destroy) {
      failed_destroy();
      return false;
    }
    const Meaning* meaning =
        reading_.stack.empty() ? nullptr : meaning_of_warning(reading_.stack.front().function);
    if (meaning == nullptr) {
      const std::string site = name(reading_.stack.front());
      finding_.message = fmt::format("the kernel warned in {}{}", site,
                                     site == name(rdma_frame_) ? "" : ", under " + name(rdma_frame_));
      if (reading_.verb) say("a {} was being released", info(finding_.resource).noun);
      if (!record_.has_header) say("the report's first line is missing, so this may have been an oops");
      say_path();
      finding_.hint = "the condition that failed is at that place in the source; " + std::string(lines_hint);
      return false;
    }
    if (meaning->resource != Resource::unknown || !meaning->names_holder)
      finding_.resource = meaning->resource;
    finding_.message =
        std::string(meaning->message) + (reading_.consumer ? ", in " + finding_.owner : while_removing());
    say("{}", meaning->explanation);
    say_path();
    const bool is_cores_own = reading_.role == Role::core && reading_.is_removal && !reading_.consumer;
    if (meaning->names_holder && !is_cores_own) {
      if (reading_.consumer) say("{} asked for that in {}", finding_.owner, name(*reading_.consumer));
      // `watch` sees neither a process's objects nor the references inside a driver.
      finding_.hint = meaning->resource == Resource::unknown
                          ? "the driver's own lines just before the warning may say which object it was"
                          : watch_hint("which object was in the way, or who made it", "WORKLOAD");
      return false;
    }
    if (reading_.role == Role::core) finding_.owner.clear();
    hint_at_holder();
    return true;
  }

  void pool() {
    finding_.resource = resource_named(record_.subject);
    finding_.owner = "rdma_rxe";
    finding_.message = fmt::format("the {} pool was not empty when its device went", record_.subject);
    say("a user of the device never destroyed an object, or rxe kept a reference to it");
    hint_at_holder();
  }

  void gid_leak() {
    finding_.resource = Resource::gid;
    finding_.owner.clear();
    if (!record_.subject.empty()) finding_.devices = {record_.subject};
    finding_.message = "a GID table entry was still referenced" + while_removing();
    say("a QP, address handle or cm_id that was never destroyed holds such a reference");
    hint_at_holder();
  }

  void slab() {
    const bool is_rxe = record_.subject.starts_with("rxe-");
    finding_.resource = is_rxe ? resource_named(record_.subject) : Resource::other;
    if (is_rxe || finding_.owner.empty()) finding_.owner = module_of_cache(record_.subject);
    finding_.message = fmt::format("the slab cache {} still held objects when it was destroyed",
                                   record_.subject.empty() ? "of " + finding_.owner : record_.subject);
    say("the report shows whose cache it was, not who kept its objects");
    finding_.hint = is_rxe ? watch_hint("who made the objects", "sh -c 'WORKLOAD; rmmod rdma_rxe'")
                           : "booted with slub_debug=U, the kernel adds where each of them was allocated";
  }

  void hung_task() {
    const Meaning* meaning = meaning_of_wait(rdma_frame_.function);
    if (meaning == nullptr && reading_.verb) meaning = meaning_of_wait(reading_.verb->function);
    const std::string task = record_.subject.empty() ? record_.task : record_.subject;
    finding_.message =
        fmt::format("{} is stuck {}", task.empty() ? "a task" : task,
                    meaning != nullptr ? std::string(meaning->message) : "in " + name(rdma_frame_));
    if (meaning != nullptr) {
      finding_.resource = meaning->resource;
      say("{}", meaning->explanation);
      if (!meaning->names_holder) say("the stack shows who waits, not who holds on");
    }
    if (!reading_.consumer && rdma_frame_.module == "ib_core" && !reading_.driver.empty())
      finding_.owner = reading_.driver;
    if (reading_.is_removal && !reading_.driver.empty())
      say("a device of {} was being removed", reading_.driver);
    if (record_.number) say("it had waited for more than {} s", *record_.number);
    if (!record_.has_header) say("this is a bare stack, which does not show how long the wait lasted");
    say_path();
    hint_at_wait(finding_, reading_, meaning);
  }

  void slow_destroy() {
    finding_.message = "destroying a cm_id timed out waiting for its last reference";
    say("the destroy goes on waiting, often for a management datagram whose send never completed");
    finding_.hint = "while it waits, `echo w > /proc/sysrq-trigger` prints the stack that shows whose it is";
  }

  void refcount_wait() {
    finding_.resource = Resource::other;
    if (!reading_.consumer && !reading_.driver.empty()) finding_.owner = reading_.driver;
    finding_.message = fmt::format("{} holds a reference that keeps {} from going", finding_.owner,
                                   record_.subject.empty() ? "a netdevice" : record_.subject);
    if (record_.number) say("the usage count was {}", *record_.number);
    finding_.hint = "`rdma link` shows whether an RDMA device is still bound to that interface";
  }

  void oom() {
    const std::string what = reading_.verb ? fmt::format("made a {}", info(finding_.resource).noun)
                                           : "was in " + name(rdma_frame_);
    finding_.message =
        fmt::format("{} while {} {}", record_.title.empty() ? "an allocation failed" : record_.title,
                    finding_.owner, what);
    if (record_.number)
      say("the request was of order {}, that is 2^{} contiguous pages", *record_.number, *record_.number);
    say("this shows who asked when memory was short, and is no proof of a leak");
    say_path();
    finding_.hint =
        "`rdmasan status` shows whether RDMA objects have piled up, and /proc/buddyinfo whether memory is "
        "fragmented";
  }

  void crash() {
    finding_.owner = reading_.role == Role::core ? finding_.owner : rdma_frame_.module;
    finding_.message = fmt::format("the kernel crashed or found a bug under {}: {}", name(rdma_frame_),
                                   record_.title.empty() ? "its header is missing" : record_.title);
    say_path();
    finding_.hint = lines_hint;
  }

 private:
  template <class... Values>
  void say(fmt::format_string<Values...> format, Values&&... values) {
    finding_.explanation.push_back(fmt::format(format, std::forward<Values>(values)...));
  }

  void say_path() {
    if (const std::string_view path = notable_path(reading_.stack); !path.empty())
      say("it was reached from {}", path);
  }

  std::string while_removing() const {
    if (!finding_.devices.empty()) return " while removing " + finding_.devices.front();
    if (!reading_.is_removal) return "";
    return reading_.driver.empty() ? " while removing a device" : " while removing " + reading_.driver;
  }

  std::string removal_command() const {
    const std::string unnamed = record_.kind == Kind::pool ? finding_.owner : "DRIVER";
    return fmt::format("sh -c 'WORKLOAD; rmmod {}'", reading_.driver.empty() ? unnamed : reading_.driver);
  }

  void hint_at_holder() {
    finding_.hint = watch_hint("which object it was, or who made it", removal_command());
    if (!record_.removal) return;
    const Removal& removal = *record_.removal;
    if (record_.time && removal.time && std::abs(*record_.time - *removal.time) > longest_removal) return;
    finding_.hint =
        fmt::format("look at {} first, which had just printed \"removing device {}\". That is no proof: {}",
                    removal.module, removal.device, finding_.hint);
  }

  Finding& finding_;
  const Record& record_;
  const Reading& reading_;
  Frame rdma_frame_;
};

std::string other_subject(const Record& record, Kind kind, const Reading& reading) {
  switch (kind) {
    case Kind::kmemleak: return "kmemleak found leaked memory";
    case Kind::hung_task: return "a task is blocked";
    case Kind::slab: return fmt::format("the slab cache {} still held objects", record.subject);
    case Kind::pool: return fmt::format("the pool {} was not empty", record.subject);
    case Kind::refcount_wait:
      return fmt::format("{} is still referenced", record.subject.empty() ? "a netdevice" : record.subject);
    case Kind::warning:
      return "the kernel warned" + (reading.stack.empty() ? "" : " in " + name(reading.stack.front()));
    default: return record.title.empty() ? "the kernel reported a failure" : record.title;
  }
}

}  // namespace

bool describe_rdma_report(Finding& finding, const Record& record, Kind kind, const Reading& reading) {
  Story story(finding, record, reading);
  switch (kind) {
    case Kind::warning: return story.warning();
    case Kind::restrack: story.restrack(); return true;
    case Kind::pool: story.pool(); return true;
    case Kind::gid_leak: story.gid_leak(); return true;
    case Kind::slab: story.slab(); return true;
    case Kind::kmemleak: story.kmemleak(); break;
    case Kind::hung_task: story.hung_task(); break;
    case Kind::slow_destroy: story.slow_destroy(); break;
    case Kind::refcount_wait: story.refcount_wait(); break;
    case Kind::oom: story.oom(); break;
    default: story.crash();
  }
  return false;
}

void describe_other_report(Finding& finding, const Record& record, Kind kind, const Reading& reading) {
  if (kind == Kind::kmemleak_notice) {
    finding.message = "kmemleak announced suspected leaks without listing them";
    return;
  }
  if (kind == Kind::bare) {
    finding.message =
        fmt::format("a stack {}, with no header to say why it was printed",
                    reading.rdma_frame ? "through " + name(*reading.rdma_frame) : "that may be RDMA's");
    return;
  }
  finding.resource = kind == Kind::oom || reading.stack.empty() ? Resource::unknown : Resource::other;
  const auto in_module =
      std::ranges::find_if(reading.stack, [](const Frame& f) { return f.module != kernel_image; });
  if (in_module != reading.stack.end()) finding.owner = in_module->module;
  finding.message = other_subject(record, kind, reading) +
                    (record.is_tangled      ? ", and its lines are mixed with another report's"
                     : record.has_frames()  ? ", with no RDMA frame"
                     : record.stale.empty() ? ", with no stack"
                                            : ", with only stale frames");
  if (kind == Kind::refcount_wait && reading.stack.empty())
    finding.hint = "the log cannot tell who holds it; a kernel with CONFIG_NET_DEV_REFCNT_TRACKER would";
}

}  // namespace rdmasan::explain
