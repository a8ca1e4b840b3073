#include "lab/agent/command.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <pty.h>
#include <sys/ioctl.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace rdmasan::lab {
namespace {

struct Pipe {
  UniqueFd read, write;
};

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw system_failure("cannot make a pipe");
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

std::vector<char*> pointers(const std::vector<std::string>& words) {
  std::vector<char*> list;
  list.reserve(words.size() + 1);
  for (const std::string& word : words) list.push_back(const_cast<char*>(word.c_str()));
  list.push_back(nullptr);
  return list;
}

[[noreturn]] void become(const Invocation& invocation) {
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  if (::chdir(invocation.folder.c_str()) != 0) {
    say(system_failure("the guest cannot enter " + invocation.folder).what());
    ::_exit(exit_code::own_failure);
  }
  std::vector<char*> environment = pointers(invocation.environment);
  environ = environment.data();  // execvp searches the PATH that it finds here
  ::execvp(invocation.argv[0].c_str(), pointers(invocation.argv).data());
  const int error = errno;
  say(fmt::format("cannot run {}: {}", printable(invocation.argv[0]), std::strerror(error)));
  ::_exit(error == ENOENT ? exit_code::not_found : exit_code::cannot_run);
}

Command start_on_terminal(const Invocation& invocation) {
  int terminal = -1;
  winsize size{};
  invocation.window.copy(reinterpret_cast<char*>(&size), sizeof size);
  const pid_t pid = ::forkpty(&terminal, nullptr, nullptr, &size);
  if (pid == 0) become(invocation);
  return {pid, UniqueFd(::dup(terminal)), UniqueFd(terminal)};
}

Command start_on_pipes(const Invocation& invocation) {
  Pipe input = make_pipe(), output = make_pipe(), errors = make_pipe();
  const pid_t pid = ::fork();
  if (pid == 0) {
    ::setsid();
    ::dup2(input.read.get(), STDIN_FILENO);
    ::dup2(output.write.get(), STDOUT_FILENO);
    ::dup2(errors.write.get(), STDERR_FILENO);
    become(invocation);
  }
  return {pid, std::move(input.write), std::move(output.read), std::move(errors.read)};
}

}  // namespace

Command start_command(const Invocation& invocation) {
  Command command = invocation.window.empty() ? start_on_pipes(invocation) : start_on_terminal(invocation);
  if (command.pid < 0) throw system_failure("cannot start the command");
  for (const UniqueFd* end : {&command.input, &command.output, &command.errors}) {
    if (*end) ::fcntl(end->get(), F_SETFL, O_NONBLOCK);
  }
  return command;
}

void resize_terminal(int terminal, std::string_view window) {
  if (window.size() == sizeof(winsize)) ::ioctl(terminal, TIOCSWINSZ, window.data());
}

}  // namespace rdmasan::lab
