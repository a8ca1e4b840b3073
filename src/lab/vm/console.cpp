#include "lab/vm/console.hpp"

#include <fcntl.h>

#include <cstdlib>
#include <tuple>

#include "base/ascii.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"
#include "lab/vm/channel.hpp"
#include "model/kernel_names.hpp"

namespace rdmasan::lab {
namespace {

// Without the time stamp and the caller id.
std::string_view message_of(std::string_view line) {
  while (line.starts_with('[') && line.find(']') != std::string_view::npos) {
    line = trim(line.substr(line.find(']') + 1));
  }
  return line;
}

}  // namespace

std::string first_crash(std::string_view log) {
  constexpr std::size_t max_lines = 200;
  std::string crash;
  std::size_t count = 0;
  for (const std::string_view line : split(log, '\n')) {
    const std::string_view message = message_of(line);
    if (count == 0 && !opens_crash(message)) continue;
    crash.append(line).push_back('\n');
    const bool last = message.starts_with("---[ end ") || (count > 1 && message.starts_with("=========="));
    if (++count == max_lines || last) break;
  }
  return crash;
}

std::string crash_excerpt(std::string_view crash) {
  constexpr std::size_t max_heading = 12, max_frames = 32;
  std::string excerpt;
  std::size_t room = max_heading;
  bool in_trace = false;
  for (const std::string_view line : split(crash, '\n')) {
    const std::string_view message = message_of(line);
    if (!in_trace && (message.starts_with("Call Trace:") || message.starts_with("Call trace:"))) {
      in_trace = true;
      room = max_frames;
    }
    if (in_trace && (message.starts_with("</TASK>") || message.starts_with("RIP: 0033:"))) break;
    if (room == 0) continue;
    excerpt.append(line).push_back('\n');
    --room;
  }
  return excerpt;
}

// The kernel puts a breakpoint into code that it patches. Its first dump of code marks the byte after that.
bool ran_stale_code(std::string_view crash) {
  const std::size_t code = crash.find("Code: ");
  return has(crash, "int3: ") && code != std::string_view::npos &&
         !has(crash.substr(code, crash.find('\n', code) - code), " cc <");
}

bool has_oops(std::string_view log) { return log.find(" [#1]") != std::string_view::npos; }

Console::Console(fs::path serial_file, const fs::path& log)
    : serial_file_(std::move(serial_file)),
      log_path_(log),
      serial_(::open(serial_file_.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0600)) {
  if (!serial_) throw system_failure("cannot make " + serial_file_.string(), "free some space");
  if (log.empty()) return;
  log_ = UniqueFd(::open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!log_) throw system_failure("cannot write " + log.string(), "name a file in a writable folder");
}

const std::string& Console::text() {
  for (std::string fresh; !(fresh = read_some(serial_.get()).value_or("")).empty();) {
    std::erase(fresh, '\r');
    if (log_) std::ignore = write_all(log_.get(), fresh);
    text_ += fresh;
  }
  return text_;
}

fs::path Console::keep() {
  text();
  if (log_) return log_path_;
  constexpr std::string_view suffix = ".log";
  std::string name = fs::temp_directory_path() / "rdmasan-console-XXXXXX.log";
  log_ = UniqueFd(::mkostemps(name.data(), suffix.size(), O_CLOEXEC));
  if (log_ && write_all(log_.get(), text_)) log_path_ = name;
  return log_path_;
}

}  // namespace rdmasan::lab
