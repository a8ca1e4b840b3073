#include "explain/kernel/diagnosis.hpp"

#include <fmt/core.h>

#include <array>

#include "base/ascii.hpp"
#include "explain/kernel/clues.hpp"
#include "explain/kernel/complaints.hpp"
#include "explain/kernel/reading.hpp"
#include "explain/kernel/stories.hpp"
#include "model/rules.hpp"

namespace rdmasan::explain {
namespace {

const RuleEntry* rule_of(Kind kind) {
  switch (kind) {
    case Kind::kmemleak:
    case Kind::kmemleak_notice: return &log_kmemleak_rule;
    case Kind::restrack: return &log_restrack_rule;
    case Kind::slab: return &log_slab_rule;
    case Kind::hung_task:
    case Kind::slow_destroy: return &log_hung_task_rule;
    case Kind::refcount_wait: return &log_refcount_wait_rule;
    case Kind::oom: return &log_oom_rule;
    case Kind::crash:
    case Kind::stall: return &log_crash_rule;
    default: return &log_warning_rule;
  }
}

Symptom symptom_of(const Record& record, Kind kind, const Reading& reading) {
  if (kind == Kind::hung_task || kind == Kind::slow_destroy || kind == Kind::refcount_wait)
    return Symptom::blocked;
  const bool is_teardown = reading.is_in_teardown || record.clue == Clue::failed_destroy;
  return kind == Kind::warning && is_teardown ? Symptom::teardown : Symptom::none;
}

// Some reports need no stack to be about RDMA.
bool names_rdma(const Record& record, Kind kind, Origin origin) {
  if (kind == Kind::restrack || kind == Kind::gid_leak || record.clue == Clue::failed_destroy) return true;
  if (kind == Kind::crash) return origin == Origin::pasted && is_rdma_module(unloaded_module_run_by(record));
  if (kind == Kind::pool) return record.subject.starts_with("rxe");
  return kind == Kind::slab && !module_of_cache(record.subject).empty();
}

// Idle tasks and injected faults print stacks too.
bool may_be_trouble(const Record& record, const Reading& reading) {
  const auto passes = [&](bool (*test)(std::string_view)) {
    return std::ranges::any_of(reading.stack, [test](const Frame& f) { return test(f.function); });
  };
  if (!record.has_frames()) return record.site && (reading.rdma_frame || reading.has_stale_rdma);
  if (!reading.rdma_frame || reading.stack.size() < 2 || passes(is_fault_injection)) return false;
  const bool is_asleep = record.is_from_proc || is_waiting(reading.stack.front().function);
  return !is_asleep || passes(is_blocking);
}

std::string doubt_about(const Record& record, Kind kind, const Reading& reading) {
  if (kind == Kind::kmemleak_notice)
    return "kmemleak found leaks that the log does not list: add /sys/kernel/debug/kmemleak";
  if (kind == Kind::bare) return "a stack with RDMA frames has lost its header: include the lines above it";
  if (record.is_tangled && reading.has_stale_rdma)
    return "the lines of two reports are mixed, and some are RDMA's: CONFIG_PRINTK_CALLER would keep them "
           "apart";
  if (record.has_frames()) return {};
  // A kernel without frame pointers, such as RHEL 6's, marks every frame as stale.
  if (reading.has_stale_rdma)
    return "a report has only stale frames, some of them RDMA's: check them against the source";
  if (!record.stale.empty()) return {};
  // Lists, locks and allocators complain on their callers' behalf.
  const bool is_in_library = record.site && fits_any(record.site->file, "lib/* mm/* kernel/* include/*");
  const bool needs_stack = kind == Kind::kmemleak || kind == Kind::hung_task || kind == Kind::crash;
  if (!is_in_library && !(needs_stack && reading.stack.empty())) return {};
  return "a report has no stack, so it may or may not be about RDMA: include the lines below it";
}

void add_log_details(Finding& finding, const Record& record, const Reading& reading) {
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) finding.details.emplace_back(name, std::string(value));
  };
  if (reading.rdma_frame) add("telling_frame", plain_function(reading.rdma_frame->function));
  if (reading.consumer && reading.consumer->module != finding.owner)
    add("made_for", reading.consumer->module);
  add("driver", reading.driver);
  add("task", record.task);
  if (record.is_tangled) add("stack", "mixed");
  add("kernel", record.kernel);
  if (!record.has_header) add("header", "missing");
  add("symptom", std::array{"", "leftovers", "teardown", "blocked"}[static_cast<int>(finding.symptom)]);
}

void add_stacks(Finding& finding, const Record& record, Kind kind, const Reading& reading) {
  if (reading.stack.empty() || kind == Kind::slow_destroy) return;
  const bool is_creation = kind == Kind::kmemleak || kind == Kind::refcount_wait;
  const std::string_view caption = kind == Kind::kmemleak        ? "allocated in"
                                   : kind == Kind::refcount_wait ? "the reference was taken in"
                                   : kind == Kind::hung_task     ? "waiting in"
                                                                 : "reported from";
  const std::string pointed =
      finding.owner.empty() && reading.rdma_frame ? reading.rdma_frame->module : finding.owner;
  finding.stacks.push_back(
      {is_creation ? "created" : "detected", std::string(caption), reading.stack, pointed});
  for (const Section& section : record.sections) {
    if (section.frames.empty() || (section.role != "created" && section.role != "destroyed")) continue;
    LabelledStack& labelled = finding.stacks.emplace_back(LabelledStack{
        section.role, section.role == "created" ? "allocated in" : "freed in", section.frames, pointed});
    name_modules(labelled.stack);
  }
}

// Repeats share the owner's innermost function, whichever allocator or lock they went on to.
std::string key_of(const Finding& finding, Kind kind, const Reading& reading) {
  std::string_view place;
  if (reading.rdma_frame) {
    const auto owners =
        std::ranges::find_if(reading.stack, [&](const Frame& f) { return f.module == finding.owner; });
    place = owners == reading.stack.end() ? reading.rdma_frame->function : owners->function;
  }
  const bool differs_by_message = kind != Kind::kmemleak && kind != Kind::hung_task && kind != Kind::oom;
  const Detail* cause = find_detail(finding, "cause");
  return fmt::format("{} {} {} {} {} {} {}", static_cast<int>(kind), to_string(finding.severity),
                     info(finding.resource).id, finding.owner, plain_function(place),
                     differs_by_message ? finding.message : "",
                     cause != nullptr ? std::get<std::string>(*cause) : "");
}

}  // namespace

std::optional<Diagnosis> diagnose(const Record& record, Origin origin) {
  if (record.complaint) {
    std::optional<Diagnosis> diagnosis = diagnose_complaint(*record.complaint, origin);
    if (diagnosis) diagnosis->time = record.time;
    return diagnosis;
  }
  Kind kind = kind_of(record);
  const Reading reading = read_stack(record, kind);
  if (kind != Kind::bare && !record.has_header && !record.has_frames() && record.objects.empty())
    return std::nullopt;
  if (kind == Kind::warning && reading.rdma_frame &&
      plain_function(reading.rdma_frame->function) == "rdma_restrack_clean")
    kind = Kind::restrack;
  if (kind == Kind::bare && !may_be_trouble(record, reading)) return std::nullopt;

  const bool is_about_rdma = reading.rdma_frame || names_rdma(record, kind, origin);
  Diagnosis diagnosis{
      .time = record.time, .upset = record.is_oops ? Upset::oops : Upset::none, .driver = reading.driver};
  Finding& finding = diagnosis.finding;
  finding.rule = rule_of(kind);
  finding.addresses = record.addresses;
  if (kind == Kind::kmemleak) finding.bytes = record.number;
  if (is_about_rdma && kind != Kind::bare) {
    finding.severity = kind == Kind::oom || kind == Kind::slow_destroy ? Severity::warning : Severity::error;
    const bool is_leftover = describe_rdma_report(finding, record, kind, reading);
    finding.symptom = is_leftover ? Symptom::leftovers : symptom_of(record, kind, reading);
  } else {
    finding.severity = Severity::note;
    describe_other_report(finding, record, kind, reading);
    diagnosis.doubt = doubt_about(record, kind, reading);
  }
  apply_clues(finding, record, kind, reading, origin);
  if (record.clue == Clue::failed_destroy) diagnosis.operation = {Action::destroy, finding.resource};
  if (origin == Origin::own_session) {
    diagnosis.doubt.clear();
    // A stall says only that time has passed, which a busy host can cause.
    if (kind == Kind::stall) finding.severity = Severity::note;
    if (kind == Kind::crash && !is_about_rdma) {
      finding.severity = Severity::error;
      finding.message = "the kernel crashed: " + record.title;
    }
    // The other hints send people to `watch`.
    if (find_detail(finding, "cause") == nullptr || has(finding.hint, "rdmasan"))
      finding.hint = finding.severity == Severity::note ? "" : "the kernel's log has the whole report";
  }
  // The frames alone do not distinguish a NULL dereference from an underflow, or one check from the next.
  if (kind == Kind::crash) finding.variant = without_numbers(record.title);
  if (kind == Kind::warning && !reading.stack.empty())
    finding.variant = plain_function(reading.stack.front().function);
  add_log_details(finding, record, reading);
  add_stacks(finding, record, kind, reading);
  diagnosis.key = key_of(finding, kind, reading);
  if (kind == Kind::kmemleak) {
    diagnosis.identity = record.subject;
  } else if (record.time) {
    diagnosis.identity = fmt::format("{:.6f}", *record.time);
  }
  return diagnosis;
}

}  // namespace rdmasan::explain
