#include "lab/vm/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

namespace rdmasan::lab {

RawTerminal::RawTerminal() {
  ::tcgetattr(STDIN_FILENO, &previous_);
  termios raw = previous_;
  ::cfmakeraw(&raw);
  ::tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}

RawTerminal::~RawTerminal() { ::tcsetattr(STDIN_FILENO, TCSANOW, &previous_); }

bool on_terminal() { return ::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0; }

bool may_read_input() {
  const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
  return foreground < 0 || foreground == ::getpgrp();
}

std::string window_size() {
  winsize size{};
  ::ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
  return {reinterpret_cast<const char*>(&size), sizeof size};
}

}  // namespace rdmasan::lab
