#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

namespace rdmasan {

namespace exit_code {
inline constexpr int ok = 0;
inline constexpr int usage = 2;
inline constexpr int findings = 23;
inline constexpr int no_verdict = 24;
inline constexpr int timed_out = 124;
inline constexpr int own_failure = 125;
inline constexpr int cannot_run = 126;
inline constexpr int not_found = 127;
inline constexpr int signal_base = 128;
}  // namespace exit_code

// The program's one error type. It holds a cause and its remedy, which main() prints.
class Failure : public std::runtime_error {
 public:
  Failure(const std::string& cause, std::string remedy, int code = exit_code::own_failure)
      : std::runtime_error(cause), remedy_(std::move(remedy)), code_(code) {}

  const std::string& remedy() const { return remedy_; }
  int code() const { return code_; }

 private:
  std::string remedy_;
  int code_;
};

// Returns a Failure whose cause is "<action>: <strerror(error)>".
Failure system_failure(std::string_view action, std::string remedy = {}, int error = errno);

// Prints "rdmasan: <message>" on stderr.
void say(std::string_view message);

}  // namespace rdmasan
