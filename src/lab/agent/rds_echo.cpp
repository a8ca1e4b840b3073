// rdmasan-rds-echo FROM TO: sends messages between two local addresses and back over RDS, and checks them.

#include <arpa/inet.h>
#include <linux/rds.h>
#include <sys/socket.h>

#include <cstdint>
#include <string>

#include "base/failure.hpp"
#include "base/unique_fd.hpp"

namespace rdmasan::lab {
namespace {

constexpr std::uint16_t port = 18634;
constexpr timeval patience{.tv_sec = 30};

struct Endpoint {
  UniqueFd socket;
  sockaddr_in address;
};

Endpoint bind_endpoint(const char* host) {
  Endpoint end{UniqueFd(::socket(AF_RDS, SOCK_SEQPACKET, 0)),
               {.sin_family = AF_INET, .sin_port = htons(port)}};
  const int fd = end.socket.get();
  if (::inet_pton(AF_INET, host, &end.address.sin_addr) != 1) {
    throw Failure(std::string(host) + " is not an IPv4 address", {}, exit_code::usage);
  }
  // Left to choose, RDS would quietly fall back to TCP.
  const int transport = RDS_TRANS_IB;
  if (fd < 0 || ::setsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &transport, sizeof transport) != 0 ||
      ::setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0 ||
      ::setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0 ||
      ::bind(fd, reinterpret_cast<const sockaddr*>(&end.address), sizeof end.address) != 0) {
    throw system_failure(std::string("cannot bind an RDS socket to ") + host);
  }
  return end;
}

void deliver(const Endpoint& from, const Endpoint& to, const std::string& message) {
  if (::sendto(from.socket.get(), message.data(), message.size(), 0,
               reinterpret_cast<const sockaddr*>(&to.address), sizeof to.address) < 0) {
    throw system_failure("cannot send over RDS");
  }
  std::string received(message.size() + 1, '\0');
  const ssize_t count = ::recv(to.socket.get(), received.data(), received.size(), 0);
  if (count < 0) throw system_failure("cannot receive over RDS");
  received.resize(count);
  if (received != message) throw Failure("an RDS message arrived changed", {});
}

void echo(const Endpoint& near, const Endpoint& far) {
  // Up to many fragments of 4 KiB.
  for (std::size_t size = 1; size <= 65536; size *= 4) {
    std::string message(size, '\0');
    for (std::size_t i = 0; i < size; ++i) message[i] = static_cast<char>((i + size) % 251);
    deliver(near, far, message);
    deliver(far, near, message);
  }
}

}  // namespace
}  // namespace rdmasan::lab

int main(int argc, char** argv) {
  using namespace rdmasan;
  try {
    if (argc != 3) throw Failure("usage: rdmasan-rds-echo FROM TO", {}, exit_code::usage);
    lab::echo(lab::bind_endpoint(argv[1]), lab::bind_endpoint(argv[2]));
    return exit_code::ok;
  } catch (const Failure& failure) {
    say(failure.what());
    return failure.code();
  }
}
