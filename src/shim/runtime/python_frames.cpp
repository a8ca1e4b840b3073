#include "shim/runtime/python_frames.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <span>

#include "shim/abi/stack_records.hpp"
#include "shim/runtime/support.hpp"

namespace rdmasan::shim {
namespace {

// faulthandler has the same two limits.
constexpr int max_python_frames = 100;
constexpr std::ptrdiff_t max_function_length = 500;

// Collects the lines of a traceback, and passes on those that are frames.
class TracebackLines {
 public:
  TracebackLines(PythonFrameVisitor* visit, void* state) : visit_(visit), state_(state) {}

  bool wants_more() const { return frames_left_ > 0; }

  void add(std::string_view text) {
    for (const char c : text) add(c);
  }

  void add(char c) {
    if (c == '\n') return end_line();
    if (size_ == text_.size()) shorten();
    text_[size_++] = c;
  }

 private:
  void end_line() {
    const std::string_view line(text_.data(), std::exchange(size_, 0));
    if (wants_more() && line.starts_with(python_frame_start))
      frames_left_ = visit_(state_, line) ? frames_left_ - 1 : 0;
  }

  // The end of a line matters most, since it has the file's own name, the line number and the function.
  void shorten() {
    constexpr std::size_t dropped = 256;
    char* path = &text_[python_frame_start.size()];
    size_ -= dropped;
    std::memmove(path, path + dropped, size_ - python_frame_start.size());
    std::memset(path, '.', 3);
  }

  PythonFrameVisitor* visit_;
  void* state_;
  int frames_left_ = max_python_frames;
  std::size_t size_ = 0;
  decltype(PythonFrameRecord::text) text_;
};

void add_escaped(char32_t c, TracebackLines& lines) {
  if (c >= ' ' && c <= '~') return lines.add(static_cast<char>(c));
  const int digits = c <= 0xff ? 2 : c <= 0xffff ? 4 : 8;
  lines.add(digits == 2 ? "\\x" : digits == 4 ? "\\u" : "\\U");
  for (int digit = digits - 1; digit >= 0; --digit) lines.add("0123456789abcdef"[c >> 4 * digit & 15]);
}

// It reads single characters, because a file's name need not have a UTF-8 form.
void add_name(const Interpreter& python, Interpreter::Object code, const char* attribute,
              std::ptrdiff_t max_length, TracebackLines& lines) {
  const Interpreter::Object name = python.attribute_of(code, attribute);
  const std::ptrdiff_t length = name != nullptr ? python.length_of(name) : 0;
  for (std::ptrdiff_t i = 0; i < std::min(length, max_length); ++i)
    add_escaped(python.character_of(name, i), lines);
  if (length > max_length) lines.add("...");
  python.release(name);
}

// Needs the GIL. CPython makes frame objects on demand, which could start a collection and so run finalizers.
// No frame or code object is freed here, because the running frames hold them.
void read_frame_objects(const Interpreter& python, Interpreter::ThreadState state, TracebackLines& lines) {
  Interpreter::Object type = nullptr, value = nullptr, traceback = nullptr;
  const bool was_collecting = python.disable_collector() != 0;
  python.take_error(&type, &value, &traceback);
  Interpreter::Object frame = python.top_frame(state);
  while (frame != nullptr && lines.wants_more()) {
    const Interpreter::Object code = python.code_of(frame);
    std::array<char, 16> number{};
    std::to_chars(number.begin(), number.end(), std::max(python.line_of(frame), 0));
    lines.add(python_frame_start);
    add_name(python, code, "co_filename", PTRDIFF_MAX, lines);
    lines.add("\", line ");
    lines.add(number.data());
    lines.add(" in ");
    add_name(python, code, "co_name", max_function_length, lines);
    lines.add('\n');
    python.release(code);
    python.release(std::exchange(frame, python.caller_of(frame)));
  }
  python.release(frame);
  python.restore_error(type, value, traceback);
  if (was_collecting) python.enable_collector();
}

bool is_running(const Interpreter& python) {
  return python.is_initialized() != 0 && python.is_finalizing() == 0;
}

// Needs no GIL, because only this thread changes its own frames, and they keep their code and names alive.
// The pipe is made for each call, since the program may close or inherit a descriptor that the shim keeps.
void read_dumped_traceback(const Interpreter& python, Interpreter::ThreadState state, TracebackLines& lines) {
  std::array<int, 2> pipe{};
  if (::pipe2(pipe.data(), O_CLOEXEC | O_NONBLOCK) != 0) return;
  // Finalisation frees the state of a daemon thread, though not its frames, at any moment. So the dump gets a
  // copy, which is sound if finalisation had still not begun after it was made. The kernel makes the copy, so
  // that memory which is gone gives an error and no fault. The dump reads only fields near the start.
  constexpr long copied = 224;
  std::array<Word, 128> copy{};
  if (::syscall(SYS_write, pipe[1], state, copied) == copied &&
      ::read(pipe[0], copy.data(), copied) == copied && is_running(python)) {
    python.dump_traceback(pipe[1], copy.data());
    std::array<char, 1024> text;
    for (ssize_t size = 0; lines.wants_more() && (size = ::read(pipe[0], text.data(), text.size())) > 0;)
      lines.add({text.data(), static_cast<std::size_t>(size)});
  }
  for (const int fd : pipe) ::close(fd);
}

}  // namespace

void walk_python_frames(const Interpreter& python, bool may_allocate, PythonFrameVisitor* visit,
                        void* state) {
  const Interpreter::ThreadState own = is_running(python) ? python.own_state() : nullptr;
  if (own == nullptr) return;
  TracebackLines lines(visit, state);
  // PyGILState_Check would not do, because it always says yes once there has been a sub-interpreter.
  if (may_allocate && python.offers_frames && python.attached_state() == own) {
    read_frame_objects(python, own, lines);
  } else if (python.dump_traceback != nullptr) {
    read_dumped_traceback(python, own, lines);
  }
}

}  // namespace rdmasan::shim
