#include "explain/user/heap_reports.hpp"

#include <optional>

#include "base/ascii.hpp"

namespace rdmasan::explain {
namespace {

constexpr std::size_t max_open_leaks = 64;
constexpr std::size_t max_heap_frames = 64;
constexpr std::size_t longest_frame = 400;
constexpr std::size_t longest_idling = 256;  // lines of other processes

constexpr std::string_view sanitizers_header = "irect leak of ";  // "Direct" or "Indirect"
constexpr std::string_view valgrinds_header = "blocks are";

// Returns the number that begins the text, which may have commas in it.
std::optional<std::uint64_t> grouped_number(std::string_view text) {
  std::string digits(text.substr(0, text.find_first_not_of("0123456789,")));
  std::erase(digits, ',');
  return leading_number(digits);
}

std::optional<std::uint64_t> number_after(std::string_view text, std::string_view opening) {
  const std::size_t at = text.find(opening);
  return at == text.npos ? std::nullopt : grouped_number(text.substr(at + opening.size()));
}

// Takes Valgrind's "==12==" off the line, or else finds a launcher's tag for the rank, such as "3:".
std::string take_process(std::string_view& line) {
  const std::size_t open = line.find("==");
  const std::size_t close = open == line.npos ? open : line.find("==", open + 2);
  if (close != line.npos && close > open + 2 && is_digit(line[close - 1])) {
    const std::string_view id = line.substr(open + 2, close - open - 2);  // a time may come before the pid
    line = stripped(line.substr(close + 2), " ");
    return std::string(id.substr(id.rfind(' ') + 1));
  }
  const std::string_view tag = line.substr(0, line.find(':') + 1);
  const bool is_rank = tag.ends_with(">:") || made_of(stripped(tag, " :"), is_digit);
  return is_rank && !(tag.size() < line.size() && is_digit(line[tag.size()])) ? std::string(tag) : "";
}

std::optional<HeapLeak> read_header(std::string_view line) {
  if (const auto bytes = number_after(line, sanitizers_header)) {
    return HeapLeak{"LeakSanitizer", *bytes, number_after(line, "byte(s) in ").value_or(1)};
  }
  const bool is_lost =
      has(line, "are definitely") || has(line, "are indirectly") || has(line, "are possibly");
  const auto bytes = is_lost && has(line, valgrinds_header) ? grouped_number(line) : std::nullopt;
  if (!bytes) return std::nullopt;
  return HeapLeak{"Valgrind", *bytes, number_after(line, " bytes in ").value_or(1), !has(line, "possibly")};
}

// A place is "demo.c:12", "demo.c:12:3", "/lib/libibverbs.so.1+0x20" or "in /lib/libibverbs.so.1".
void read_user_place(std::string_view place, Frame& frame) {
  place = stripped(place, "() ");
  const std::size_t colon = place.find(':');
  if (!place.starts_with("in ") && colon != place.npos) {
    frame.file = place.substr(0, colon);
    frame.line = static_cast<std::uint32_t>(leading_number(place.substr(colon + 1)).value_or(0));
    return;
  }
  const std::size_t plus = place.rfind("+0x");
  if (frame.function.empty() && plus != place.npos)
    frame.offset = leading_number(place.substr(plus + 3), 16).value_or(0);
  place = place.substr(0, plus);
  frame.module = place.substr(place.find_last_of("/ ") + 1);
}

struct NumberedFrame {
  Frame frame;
  std::optional<std::uint64_t> number;  // Valgrind shows only which frame is the first
};

// "#1 0x2000 in function place", "#1 0x2000 (place)", or "by 0x2000: function (place)".
std::optional<NumberedFrame> read_user_frame(std::string_view line) {
  const std::size_t address = line.find(" 0x");
  if (address == line.npos) return std::nullopt;
  const std::string_view head = stripped(line.substr(0, address), " ");
  const std::size_t hash = head.rfind('#');
  NumberedFrame read;
  if (head == "at") read.number = 0;
  if (hash != head.npos && made_of(head.substr(hash + 1), is_digit))
    read.number = leading_number(head.substr(hash + 1));
  if (!read.number && head != "by") return std::nullopt;

  std::string_view rest = line.substr(std::min(line.find(' ', address + 1), line.size()));
  rest = stripped(rest.substr(0, rest.find("(BuildId:")), " ");
  if (rest.starts_with("in ")) rest.remove_prefix(3);
  std::size_t place = rest.starts_with('(') ? 0 : rest.ends_with(')') ? rest.rfind(" (") : rest.rfind(' ');
  // What ends a C++ function's name is no place, although it may have colons.
  if (place != rest.npos &&
      (rest.substr(place).find_first_of("/:") == rest.npos || has(rest.substr(place), "::")))
    place = rest.npos;
  const std::string_view function = stripped(rest.substr(0, place), " ?");
  read.frame.function = function.substr(0, function.find('@'));  // a symbol's version
  if (place != rest.npos) read_user_place(rest.substr(place), read.frame);
  return read;
}

// Returns whether the line is a header or a frame that lacks its end.
bool may_go_on(std::string_view line) {
  if (line.ends_with(valgrinds_header)) return true;
  const std::optional<NumberedFrame> read =
      line.size() < longest_frame ? read_user_frame(line.substr(has(line, "== ") ? line.find("== ") + 2 : 0))
                                  : std::nullopt;
  return read && read->frame.module.empty() && read->frame.file.empty() && !line.ends_with('?');
}

}  // namespace

bool HeapReports::read(std::string_view line) {
  if (!is_inside_record() && !has(line, sanitizers_header) && !has(line, valgrinds_header)) return false;
  line = stripped(line.substr(std::min(line.find_first_not_of(" >"), line.size())), " ");
  std::string whole(line);
  if (!unfinished_.empty()) {
    const bool is_rest =
        !line.empty() && !has(line, "==") && !has(line, " 0x") && !has(line, sanitizers_header);
    if (is_rest) {
      whole = std::exchange(unfinished_, {}) + ' ' + whole;
    } else {
      read_whole(std::exchange(unfinished_, {}));
    }
  }
  if (!may_go_on(whole)) return read_whole(whole);
  unfinished_ = std::move(whole);
  return false;
}

bool HeapReports::read_whole(std::string_view line) {
  const std::string process = take_process(line);
  for (auto entry = open_.begin(); entry != open_.end();) {
    const auto other = entry++;
    if (++other->second.idle_lines > longest_idling) close(std::string(other->first));
  }
  if (std::optional<HeapLeak> leak = read_header(line)) {
    close(process);
    if (open_.size() == max_open_leaks) close(std::string(open_.begin()->first));
    open_[process] = {std::move(*leak)};
    return true;
  }
  const auto entry = open_.find(process);
  if (entry == open_.end()) return false;
  Stack& stack = entry->second.leak.stack;
  std::optional<NumberedFrame> read = read_user_frame(line);
  if (!read) return false;
  // A frame out of its turn is another stack's, and this one is better short than wrong.
  if (read->number.value_or(stack.size()) != stack.size() || stack.size() == max_heap_frames) {
    close(process);
    return false;
  }
  stack.push_back(std::move(read->frame));
  entry->second.idle_lines = 0;
  return true;
}

void HeapReports::close(const std::string& process) {
  if (auto entry = open_.extract(process)) leaks_.push_back(std::move(entry.mapped().leak));
}

void HeapReports::finish() {
  read_whole(std::exchange(unfinished_, {}));
  while (!open_.empty()) close(std::string(open_.begin()->first));
}

void add_heap_report_marks(Marks& marks) {
  marks.add(sanitizers_header);
  marks.add(valgrinds_header);
}

}  // namespace rdmasan::explain
