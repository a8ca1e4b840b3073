#include "collect/kernel/kmsg.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/ascii.hpp"
#include "base/text.hpp"

namespace rdmasan::kernel {
namespace {

constexpr std::size_t max_record_bytes = 8192;
// A kernel that prints without pause must not keep the ring buffer from being read.
constexpr int max_records_at_once = 4096;
// A line may wait this long to be read, even at best. It is safer to begin a test too early than after its
// first object.
constexpr Time reading_delay = std::chrono::milliseconds(150);

}  // namespace

std::string_view test_named_in(std::string_view line) {
  // These are the markers of blktests, xfstests, LTP and the kernel's selftests.
  for (const std::string_view opening :
       {"run blktests ", "run fstests ", "LTP: starting ", "kselftest: Running tests in "}) {
    if (line.starts_with(opening))
      return line.substr(opening.size(), line.find(' ', opening.size()) - opening.size());
  }
  return {};
}

Kmsg::Kmsg(Emitter& emitter, Time origin)
    : emitter_(emitter), origin_(origin), fd_(::open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  if (fd_ && ::lseek(fd_.get(), 0, SEEK_END) >= 0) return;
  emitter_.emit(
      Unchecked{fmt::format("the kernel's own reports, for /dev/kmsg: {}", std::strerror(errno)), true});
  fd_ = UniqueFd();
}

Time Kmsg::now() const {
  return std::chrono::duration_cast<Time>(std::chrono::steady_clock::now().time_since_epoch()) - origin_;
}

void Kmsg::poll() {
  const Time began = now();
  std::array<char, max_record_bytes> record{};
  for (int i = 0; fd_ && i < max_records_at_once; ++i) {
    const ssize_t size = ::read(fd_.get(), record.data(), record.size());
    if (size > 0) {
      read_record({record.data(), static_cast<std::size_t>(size)});
    } else if (size < 0 && errno == EPIPE) {
      emitter_.emit(
          Unchecked{"kernel messages that were overwritten unread (boot with a larger log_buf_len)", true});
    } else {
      break;
    }
  }
  last_poll_ = began;
}

// A record is the line "priority,sequence,microseconds,flags;text", followed by lines of properties.
void Kmsg::read_record(std::string_view record) {
  constexpr std::uint64_t first_user_priority = 8;
  record = record.substr(0, record.find('\n'));
  const std::size_t end = record.find(';');
  const auto fields = split(record.substr(0, end), ',');
  if (end == record.npos || fields.size() < 3) return;
  const std::uint64_t time = leading_number(fields[2]).value_or(0);
  // The log has a clock of its own. The line that was read soonest after its stamp shows best how far it is
  // from ours.
  const Time stamp = std::chrono::microseconds(time);
  clock_offset_ = std::min(clock_offset_, now() - stamp);
  // Programs can write to the log too, and their lines must not pass for the kernel's reports.
  if (leading_number(fields[0]).value_or(0) >= first_user_priority) {
    const Time began = std::max(stamp + clock_offset_ - reading_delay, last_poll_);
    if (const std::string_view test = test_named_in(record.substr(end + 1)); !test.empty())
      emitter_.emit(TestBegan{std::string(test), began});
    return;
  }
  std::string line =
      fmt::format("[{:5}.{:06}] {}", time / 1'000'000, time % 1'000'000, record.substr(end + 1));
  if (filter_.read_message(line)) emitter_.emit(KernelMessage{std::move(line)});
}

}  // namespace rdmasan::kernel
