#include "lab/vm/machine.hpp"

#include <sys/socket.h>
#include <sys/stat.h>

#include <array>

#include "lab/failures.hpp"
#include "lab/vm/initramfs.hpp"

namespace rdmasan::lab {
namespace {

using testing::Contains;
using testing::HasSubstr;

TEST(Memory, TakesMebibytesOrAUnit) {
  EXPECT_EQ(parse_size("512", 256, "memory"), 512);
  EXPECT_EQ(parse_size("512M", 256, "memory"), 512);
  EXPECT_EQ(parse_size("3g", 256, "memory"), 3072);
  for (const char* wrong : {"", "G", "2", "-1G", "1.5G", "2GB", "4194305G", "99999999999"}) {
    EXPECT_THAT([&] { parse_size(wrong, 256, "memory"); }, FailsWith(exit_code::usage, "size of memory"))
        << wrong;
  }
}

TEST(Qemu, SharesTheHostReadOnlyAndEscapesCommas) {
  const auto arguments = qemu_arguments({.shared_folder = "/a b,c"}, 3);
  EXPECT_THAT(arguments, Contains(AllOf(HasSubstr("path=/,"), HasSubstr("readonly=on"))));
  EXPECT_THAT(arguments, Contains(AllOf(HasSubstr("path=/a b,,c,"), HasSubstr("readonly=off"))));
}

TEST(Channel, ReassemblesFramesAndSeesTheEnd) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  Channel receiver{UniqueFd(ends[0])};
  const std::string large(70000, '\0');
  {
    const Channel sender{UniqueFd(ends[1])};
    sender.send(Message::output, large);
    sender.send(Message::input);
  }
  std::vector<Frame> frames;
  while (receiver.receive()) {
    while (const auto frame = receiver.next()) frames.push_back(*frame);
  }
  ASSERT_EQ(frames.size(), 2);
  EXPECT_EQ(frames[0].payload, large);
  EXPECT_EQ(frames[1].message, Message::input);
  EXPECT_EQ(frames[1].payload, "");
}

}  // namespace
}  // namespace rdmasan::lab
