#include "lab/vm/channel.hpp"

#include <array>
#include <cerrno>
#include <cstring>
#include <tuple>

#include "base/files.hpp"

namespace rdmasan::lab {
namespace {

// A frame is its message, the size of its payload, and the payload. Both ends are the same architecture.
using Size = std::uint32_t;
constexpr std::size_t header_size = sizeof(Message) + sizeof(Size);

}  // namespace

void Channel::send(Message message, std::string_view payload) const {
  std::string frame(header_size, static_cast<char>(message));
  const auto size = static_cast<Size>(payload.size());
  std::memcpy(frame.data() + sizeof message, &size, sizeof size);
  std::ignore = write_all(fd_.get(), frame.append(payload));
}

bool Channel::receive() {
  const std::optional<std::string> bytes = read_some(fd_.get());
  if (bytes) received_ += *bytes;
  return !bytes || !bytes->empty();
}

std::optional<Frame> Channel::next() {
  if (received_.size() < header_size) return std::nullopt;
  Size size = 0;
  std::memcpy(&size, received_.data() + sizeof(Message), sizeof size);
  if (received_.size() - header_size < size) return std::nullopt;
  Frame frame{static_cast<Message>(received_[0]), received_.substr(header_size, size)};
  received_.erase(0, header_size + size);
  return frame;
}

std::optional<std::string> read_some(int fd) {
  std::array<char, 32768> buffer;
  const ssize_t count = ::read(fd, buffer.data(), buffer.size());
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
  return std::string(buffer.data(), count > 0 ? count : 0);
}

}  // namespace rdmasan::lab
