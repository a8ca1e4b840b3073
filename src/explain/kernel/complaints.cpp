#include "explain/kernel/complaints.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>

#include "base/ascii.hpp"
#include "model/kernel_names.hpp"
#include "model/rules.hpp"
#include "model/verb_failures.hpp"

namespace rdmasan::explain {
namespace {

class ComplaintStory {
 public:
  ComplaintStory(Finding& finding, const Complaint& complaint)
      : finding_(finding),
        complaint_(complaint),
        resource_(complaint.operation.resource),
        role_(role_of({.module = std::string(complaint.module)})),
        speaker_(complaint.device.empty() ? std::string(complaint.module)
                                          : fmt::format("{} on {}", complaint.module, complaint.device)),
        task_(operation_text(complaint.operation)) {
    if (task_.empty()) task_ = "carry out " + (complaint.command.empty() ? "a command" : complaint.command);
    finding_.resource = resource_;
  }

  bool is_protocols() const { return role_ != Role::adapter && role_ != Role::driver; }

  void tell() {
    const bool is_refusal = complaint_.trouble == Trouble::rejected || complaint_.trouble == Trouble::busy ||
                            complaint_.trouble == Trouble::exhausted;
    if (is_refusal && role_ == Role::adapter && resource_ == Resource::unknown) return unrelated();
    switch (complaint_.trouble) {
      case Trouble::failed:
      case Trouble::probed:
      case Trouble::rejected: failed(); break;
      case Trouble::busy: busy(); break;
      case Trouble::exhausted: exhausted(); break;
      case Trouble::timed_out: timed_out(); break;
      case Trouble::undrained: return undrained();
      case Trouble::unanswered: return unanswered();
      case Trouble::unconnected: return unconnected();
      case Trouble::completion: return completion();
      case Trouble::overrun: overrun(); break;
      default: return dead();
    }
    if (role_ == Role::adapter && is_used_by_ethernet())
      say("Ethernet uses this driver too, and the line does not show on whose behalf it was working");
  }

 private:
  void say(std::string_view text) { finding_.explanation.emplace_back(text); }

  // mlx5's Ethernet half has queues of another kind, but mlx4's uses QPs.
  bool is_used_by_ethernet() const {
    const bool is_rdmas_own = resource_ == Resource::srq || resource_ == Resource::xrcd ||
                              (resource_ == Resource::qp && complaint_.module == "mlx5_core");
    return !is_rdmas_own;
  }

  // Tools such as ethtool are refused all day on healthy machines.
  void unrelated() {
    finding_.severity = Severity::note;
    finding_.resource = Resource::other;
    finding_.message =
        fmt::format("the firmware of {} refused to {}, which names no RDMA object", speaker_, task_);
  }

  void failed() {
    const bool is_rejected = complaint_.trouble == Trouble::rejected;
    finding_.message = is_rejected ? fmt::format("the firmware of {} refused to {}", speaker_, task_)
                                   : fmt::format("{} could not {}", speaker_, task_);
    if (complaint_.trouble == Trouble::probed) {
      finding_.severity = Severity::note;
      say("libraries provoke this when they try what a device can do");
    } else if (is_rejected) {
      say("usually it lacks a feature or a size that was asked for, or it is older than the driver expects");
      finding_.hint =
          "the adapter's vendor can look up the line's codes; `ibv_devinfo` shows the firmware's version";
    } else {
      finding_.hint =
          "the line gives no reason that can be acted on: look for the driver's own lines just before it";
    }
  }

  void busy() {
    finding_.message = fmt::format("{} could not {}, which was probably still in use", speaker_, task_);
    if (const std::string_view cause = usual_causes(verb_for(complaint_.operation), EBUSY); !cause.empty())
      say(fmt::format("usually {}", cause));
    finding_.hint =
        "if it was an RDMA user's, `rdmasan watch -- WORKLOAD` shows what a module left undestroyed, and "
        "`rdmasan run -- PROGRAM` what a program did";
  }

  void exhausted() {
    if (is_protocols()) {
      finding_.message =
          fmt::format("{} could not {}, for lack of memory or of room in the device", speaker_, task_);
      if (resource_ == Resource::qp || resource_ == Resource::cq)
        say("drivers also answer so if the queue is deeper than the device allows, so try a smaller one");
    } else {
      finding_.message = fmt::format("{} has run out of room for {}s", speaker_, info(resource_).noun);
      say("there are too many, as after a leak; or this one was larger than the adapter allows");
    }
    const auto listed_by_status = {Resource::pd, Resource::cq, Resource::srq, Resource::qp, Resource::mr};
    if (std::ranges::count(listed_by_status, resource_) > 0) {
      finding_.hint = fmt::format(
          "while it lasts, `rdmasan status` shows which modules and processes hold {}s, beside the device's "
          "limit",
          info(resource_).short_noun);
    }
  }

  void timed_out() {
    finding_.message = fmt::format("{} timed out when it tried to {}", speaker_, task_);
    if (is_protocols()) return;
    say("the firmware did not answer: it has hung or is overloaded, or its interrupt was lost");
    if (has(complaint_.line, "leak"))
      say("what leaks is one of the driver's slots for commands, which is no fault of the object's user");
    hint_at_health();
  }

  void undrained() {
    finding_.resource = Resource::qp;
    finding_.message = fmt::format("{} timed out draining a queue pair", speaker_);
    say("its work requests were not flushed within 5 s, so it freed their buffers while the device may still "
        "have had them");
    finding_.hint = "look for a failure of the adapter in the lines before it";
  }

  void unanswered() {
    finding_.resource = Resource::qp;
    finding_.message = fmt::format("{} timed out waiting for a transfer", speaker_);
    say("usually the peer is down or overloaded, or the fabric loses packets; it is no sign of a leak");
    finding_.hint = "see the peer's log at that time; `rdma link` shows whether the ports are up";
  }

  void unconnected() {
    finding_.resource = Resource::cm_id;
    const bool is_late = complaint_.code == ETIMEDOUT;
    finding_.message = fmt::format("{} {}", speaker_, is_late ? "timed out connecting" : "could not connect");
    // Every reconnect to a server that is restarting is refused a few times.
    if (!is_late) finding_.severity = Severity::note;
    say(is_late ? "the peer's address did not resolve, or the peer did not answer"
                : "usually nobody listens at that address yet, or no RDMA device has a route to it");
    finding_.hint = "`rping` between the two machines shows whether RDMA connections work at all";
  }

  void completion() {
    const CompletionStatus& status = completion_status(complaint_.code);
    finding_.resource = Resource::qp;
    finding_.message = fmt::format("a work request of {} failed with IB_WC_{}", speaker_, status.name);
    if (!status.likely_cause.empty()) say(fmt::format("usually {}", status.likely_cause));
    if (status.may_be_peers) finding_.hint = "see the peer's log at that time";
  }

  void overrun() {
    finding_.resource = Resource::cq;
    finding_.message = fmt::format("a completion queue of {} overflowed", speaker_);
    say("it is too small for the queues that use it, or it was not polled");
    finding_.hint = "if it is a program's, `rdmasan run -- PROGRAM` shows where that CQ was made";
  }

  void dead() {
    finding_.resource = Resource::device;
    finding_.message = fmt::format("the adapter of {} has failed or was reset", speaker_);
    say("until it recovers, commands fail or time out and connections break, through no fault of its users");
    if (role_ == Role::adapter)
      say("Ethernet uses this driver too, so that does not show that RDMA caused it");
    hint_at_health();
  }

  void hint_at_health() {
    finding_.hint = "look for PCI errors before it in the log, and check the firmware's version";
    if (complaint_.module == "mlx5_core") finding_.hint += "; `devlink health` counts the firmware's errors";
  }

  Finding& finding_;
  const Complaint& complaint_;
  Resource resource_;
  Role role_;
  std::string speaker_;  // "mlx5_core on 0000:17:00.0"
  std::string task_;     // "destroy a completion queue"
};

Upset upset_by(const Complaint& complaint, bool is_protocols) {
  switch (complaint.trouble) {
    case Trouble::dead: return Upset::device_failed;
    case Trouble::dead_detail: return Upset::device_detail;
    case Trouble::recovered: return Upset::device_recovered;
    case Trouble::rejected:
    case Trouble::busy:
    case Trouble::exhausted:
    case Trouble::timed_out: return is_protocols ? Upset::none : Upset::command_failed;
    default: return Upset::none;
  }
}

}  // namespace

std::optional<Diagnosis> diagnose_complaint(const Complaint& complaint, Origin origin) {
  const Trouble trouble = complaint.trouble;
  const bool is_completion = trouble == Trouble::completion;
  if (is_completion && fits_any(completion_status(complaint.code).name, "SUCCESS WR_FLUSH_ERR"))
    return std::nullopt;
  // Workloads break connections on purpose.
  const bool is_watched = origin == Origin::own_session;
  if (is_watched && (is_completion || trouble == Trouble::unconnected)) return std::nullopt;

  Diagnosis diagnosis{.finding = {.rule = &log_driver_rule, .severity = Severity::warning},
                      .line = complaint.line};
  Finding& finding = diagnosis.finding;
  ComplaintStory story(finding, complaint);
  story.tell();
  finding.owner = complaint.module;
  if (!complaint.device.empty()) finding.devices = {complaint.device};
  if (!complaint.command.empty()) finding.details.emplace_back("command", complaint.command);
  if (finding.severity == Severity::note && trouble != Trouble::unconnected) finding.hint.clear();
  // A sweep makes creates fail, and the session's own rules judge what the protocol does about it.
  if (is_watched && story.is_protocols() && complaint.operation.action == Action::create)
    finding.severity = Severity::note;

  // The device is left out, so that a baseline serves on another machine.
  finding.variant = finding.message;
  if (const std::size_t at = finding.variant.find(" on " + complaint.device);
      !complaint.device.empty() && at != std::string::npos)
    finding.variant.erase(at, complaint.device.size() + std::strlen(" on "));

  diagnosis.key = fmt::format("driver {} {}", to_string(finding.severity), finding.message);
  diagnosis.upset = upset_by(complaint, story.is_protocols());
  if (!story.is_protocols()) diagnosis.driver = complaint.module;
  diagnosis.operation = complaint.operation;
  return diagnosis;
}

}  // namespace rdmasan::explain
