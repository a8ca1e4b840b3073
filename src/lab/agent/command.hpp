#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/unique_fd.hpp"

namespace rdmasan::lab {

struct Invocation {
  std::vector<std::string> argv;
  std::vector<std::string> environment;
  std::string folder;
  std::string window;  // a struct winsize; empty: pipes, and no terminal
};

// The user's command, which leads a session of its own. Our ends of its streams do not block.
struct Command {
  pid_t pid = -1;
  UniqueFd input, output, errors;  // a terminal has no separate `errors`
};

// If it cannot be run it says why on its stderr, and exits with 126 or 127.
Command start_command(const Invocation& invocation);

void resize_terminal(int terminal, std::string_view window);

}  // namespace rdmasan::lab
