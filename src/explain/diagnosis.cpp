#include "explain/diagnosis.hpp"

#include <fmt/core.h>

#include "explain/ascii.hpp"
#include "explain/reading.hpp"
#include "explain/stories.hpp"

namespace rdmasan::explain {
namespace {

std::string_view rule_of(Kind kind) {
  switch (kind) {
    case Kind::kmemleak:
    case Kind::kmemleak_notice: return "log-kmemleak";
    case Kind::restrack: return "log-restrack";
    case Kind::slab: return "log-slab";
    case Kind::hung_task: return "log-hung-task";
    case Kind::refcount_wait: return "log-refcount-wait";
    case Kind::oom: return "log-oom";
    case Kind::crash:
    case Kind::stall: return "log-crash";
    default: return "log-warning";
  }
}

// Some reports need no stack to be about RDMA.
bool names_rdma(const Record& record, Kind kind) {
  if (kind == Kind::restrack || kind == Kind::gid_leak) return true;
  if (kind == Kind::pool) return record.subject.starts_with("rxe");
  if (kind == Kind::slab)
    return fits_any(record.subject, "rxe-* ib_mad* rds_ib_* isert_* iser_* srpt-* ib_srp*");
  return false;
}

std::string doubt_about(Kind kind, const Reading& reading) {
  if (kind == Kind::kmemleak_notice)
    return "kmemleak found leaks that the log does not list: add /sys/kernel/debug/kmemleak";
  if (kind == Kind::bare) return "a stack with RDMA frames has lost its header: include the lines above it";
  if (!reading.stack.empty() || (kind != Kind::kmemleak && kind != Kind::hung_task && kind != Kind::crash))
    return {};
  return "a report has no reliable stack, so it may or may not be about RDMA: include the lines below it";
}

void add_figures(Finding& finding, const Record& record, const Reading& reading) {
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) finding.figures.emplace_back(name, std::string(value));
  };
  if (reading.telling) add("telling_frame", plain_function(reading.telling->function));
  if (reading.consumer && reading.consumer->module != finding.owner)
    add("made_for", reading.consumer->module);
  add("driver", reading.driver);
  add("task", record.task);
  add("kernel", record.kernel);
  if (!record.has_header) add("header", "missing");
}

void add_stacks(Finding& finding, const Record& record, Kind kind, const Reading& reading) {
  if (reading.stack.empty()) return;
  const bool is_creation = kind == Kind::kmemleak || kind == Kind::refcount_wait;
  const std::string_view caption = kind == Kind::kmemleak        ? "allocated in"
                                   : kind == Kind::refcount_wait ? "the reference was taken in"
                                   : kind == Kind::hung_task     ? "waiting in"
                                                                 : "reported from";
  const std::string pointed =
      finding.owner.empty() && reading.telling ? reading.telling->module : finding.owner;
  finding.stacks.push_back(
      {is_creation ? "created" : "detected", std::string(caption), reading.stack, pointed});
  for (const Section& section : record.sections) {
    if (section.frames.empty() || (section.role != "created" && section.role != "destroyed")) continue;
    Exhibit& exhibit = finding.stacks.emplace_back(Exhibit{
        section.role, section.role == "created" ? "allocated in" : "freed in", section.frames, pointed});
    name_modules(exhibit.stack);
  }
}

// Repeats share the owner's innermost function, whichever allocator or lock they went on to.
std::string key_of(const Finding& finding, Kind kind, const Reading& reading) {
  std::string_view place;
  if (reading.telling) {
    const auto owners = std::find_if(reading.stack.begin(), reading.stack.end(),
                                     [&](const Frame& f) { return f.module == finding.owner; });
    place = owners == reading.stack.end() ? reading.telling->function : owners->function;
  }
  const bool tells_by_message = kind != Kind::kmemleak && kind != Kind::hung_task && kind != Kind::oom;
  return fmt::format("{} {} {} {} {} {}", static_cast<int>(kind), to_string(finding.severity),
                     info(finding.resource).id, finding.owner, plain_function(place),
                     tells_by_message ? finding.message : "");
}

}  // namespace

std::optional<Diagnosis> diagnose(const Record& record, Origin origin) {
  Kind kind = kind_of(record);
  const Reading reading = read_stack(record, kind);
  if (!record.has_header && !record.has_frames() && record.objects.empty()) return std::nullopt;
  if (kind == Kind::warning && reading.telling &&
      plain_function(reading.telling->function) == "rdma_restrack_clean")
    kind = Kind::restrack;
  if (kind == Kind::bare) {
    const bool is_idle =
        record.is_from_proc || (!reading.stack.empty() && is_waiting(reading.stack.front().function));
    if (!reading.telling || is_idle || reading.stack.size() < 2) return std::nullopt;
  }

  const bool is_about_rdma = reading.telling || names_rdma(record, kind);
  Diagnosis diagnosis{.time = record.time};
  Finding& finding = diagnosis.finding;
  finding.rule = rule_of(kind);
  if (kind == Kind::kmemleak) finding.bytes = record.number;
  if (is_about_rdma && kind != Kind::bare) {
    finding.severity = kind == Kind::oom ? Severity::warning : Severity::error;
    diagnosis.is_leftover = tell_rdma_story(finding, record, kind, reading);
  } else {
    finding.severity = Severity::note;
    tell_other_story(finding, record, kind, reading);
    diagnosis.doubt = doubt_about(kind, reading);
  }
  if (origin == Origin::own_session) {
    diagnosis.doubt.clear();
    // A stall says only that time has passed, which a busy host can cause.
    if (kind == Kind::stall) finding.severity = Severity::note;
    if (kind == Kind::crash && !is_about_rdma) {
      finding.severity = Severity::error;
      finding.message = "the kernel crashed: " + record.title;
    }
    finding.hint = finding.severity == Severity::note ? "" : "the kernel's log has the whole report";
  }
  add_figures(finding, record, reading);
  add_stacks(finding, record, kind, reading);

  const bool is_blocked = kind == Kind::hung_task || kind == Kind::refcount_wait;
  const std::string_view shown = diagnosis.is_leftover                             ? symptom::leftovers
                                 : is_blocked                                      ? symptom::blocked
                                 : kind == Kind::warning && reading.is_in_teardown ? symptom::teardown
                                                                                   : "";
  if (is_about_rdma && !shown.empty()) finding.figures.emplace_back("symptom", std::string(shown));
  diagnosis.key = key_of(finding, kind, reading);
  if (kind == Kind::kmemleak) {
    diagnosis.identity = record.subject;
  } else if (record.time) {
    diagnosis.identity = fmt::format("{:.6f}", *record.time);
  }
  return diagnosis;
}

}  // namespace rdmasan::explain
