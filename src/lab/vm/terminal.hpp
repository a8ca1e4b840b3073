#pragma once

#include <termios.h>

#include <string>

namespace rdmasan::lab {

// While it lives, every key (Ctrl-C too) reaches us as a byte, and output is passed on as it is.
class RawTerminal {
 public:
  RawTerminal();
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  ~RawTerminal();

 private:
  termios previous_{};
};

bool on_terminal();
// False for a background job, which a read from its terminal would stop.
bool may_read_input();
// The bytes of a struct winsize.
std::string window_size();

}  // namespace rdmasan::lab
