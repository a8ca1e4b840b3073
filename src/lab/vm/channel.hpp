#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/unique_fd.hpp"

namespace rdmasan::lab {

enum class Message : std::uint8_t {
  // From the host. The first four describe the command.
  argument,
  variable,  // NAME=value
  folder,
  window,  // a struct winsize; before `start`, it asks for a terminal
  start,
  input,  // empty at the end; the next one waits for `input_taken`
  terminate,
  close_output,  // nobody reads it any more
  close_errors,
  // From the guest.
  ready,
  heartbeat,
  input_taken,
  output,
  errors,
  exited,  // one byte: the status as a shell gives it
};

struct Frame {
  Message message;
  std::string payload;
};

// The one connection between the host and the guest's agent, over a virtio serial port.
class Channel {
 public:
  explicit Channel(UniqueFd fd) : fd_(std::move(fd)) {}

  int fd() const { return fd_.get(); }
  // If the other end has gone, the next `receive` shows that.
  void send(Message message, std::string_view payload = {}) const;
  // Reads once. False if the other end has gone.
  bool receive();
  // The next frame that has been received whole.
  std::optional<Frame> next();

 private:
  UniqueFd fd_;
  std::string received_;
};

// One read. Empty at the end of the file or on an error, and nothing if it should be tried again.
std::optional<std::string> read_some(int fd);

}  // namespace rdmasan::lab
