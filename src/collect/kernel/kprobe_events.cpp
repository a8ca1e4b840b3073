#include "collect/kernel/kprobe_events.hpp"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <sstream>

#include "base/ascii.hpp"
#include "base/failure.hpp"
#include "collect/kernel/bpf/map_values.h"

namespace rdmasan::kernel {
namespace {

constexpr std::string_view group_prefix = "rdmasan_";
// The kernel's default is about ten, and more teardowns than that can sleep in one function.
constexpr int calls_at_once = 512;

fs::path mounted_tracefs() {
  for (const char* folder : {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"})
    if (::access((fs::path(folder) / "kprobe_events").c_str(), W_OK) == 0) return folder;
  throw Failure("an RDMA core without BTF needs kprobes, and there is no /sys/kernel/tracing/kprobe_events",
                "run `mount -t tracefs tracefs /sys/kernel/tracing`, on a kernel with CONFIG_KPROBE_EVENTS");
}

}  // namespace

KprobeEvents::KprobeEvents()
    : tracefs_(mounted_tracefs()), group_(fmt::format("{}{}", group_prefix, ::getpid())) {
  // A watch that is killed leaves its definitions behind, switched off.
  for (const fs::path& group : std::vector<fs::path>(fs::directory_iterator(tracefs_ / "events"), {})) {
    const std::string name = group.filename();
    if (!name.starts_with(group_prefix)) continue;
    if (name == group_ || !fs::exists("/proc/" + name.substr(group_prefix.size()))) remove_group(group);
  }
}

KprobeEvents::~KprobeEvents() { remove_group(tracefs_ / "events" / group_); }

bool KprobeEvents::command(const std::string& line) const {
  // Opening it with O_TRUNC would remove everybody's events.
  const UniqueFd file(::open((tracefs_ / "kprobe_events").c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  return file && write_all(file.get(), line);
}

// The kernel refuses to remove an event that is in use.
void KprobeEvents::remove_group(const fs::path& group) const {
  std::error_code ignored;
  for (const fs::path& event : std::vector<fs::path>(fs::directory_iterator(group, ignored), {})) {
    if (fs::is_directory(event, ignored))
      command(fmt::format("-:{}/{}\n", group.filename().string(), event.filename().string()));
  }
}

bpf_link* KprobeEvents::attach(const bpf_program* program, const std::string& target, std::uint64_t flags) {
  // kprobe_profile does not show the group, so the event's name repeats it.
  const std::string event = fmt::format("{}_{}", group_, events_++);
  const std::string kind = (flags & KPROBE_AT_RETURN) != 0 ? fmt::format("r{}", calls_at_once) : "p";
  if (!command(fmt::format("{}:{}/{} {}\n", kind, group_, event, target))) return nullptr;
  if ((flags & KPROBE_IS_COUNTED) != 0) counted_.insert(event);
  perf_event_attr attributes{
      .type = PERF_TYPE_TRACEPOINT,
      .size = sizeof attributes,
      .config = leading_number(read_file(tracefs_ / "events" / group_ / event / "id")).value_or(0)};
  // The program runs on every CPU, although the event is opened on one.
  const auto opened =
      static_cast<int>(::syscall(SYS_perf_event_open, &attributes, -1, 0, -1, PERF_FLAG_FD_CLOEXEC));
  if (opened < 0) return nullptr;
  const bpf_perf_event_opts options{
      .sz = sizeof options, .bpf_cookie = std::hash<std::string>()(target) << KPROBE_FLAG_BITS | flags};
  bpf_link* link = bpf_program__attach_perf_event_opts(program, opened, &options);
  if (link == nullptr) ::close(opened);  // otherwise the link owns it
  return link;
}

std::uint64_t KprobeEvents::counted_calls() const {
  std::istringstream rows(read_file(tracefs_ / "kprobe_profile"));
  std::uint64_t calls = 0, hits = 0, misses = 0;
  for (std::string event; rows >> event >> hits >> misses;)
    calls += counted_.contains(event) ? hits + misses : 0;
  return calls;
}

}  // namespace rdmasan::kernel
