#include "base/text.hpp"

#include <gmock/gmock.h>

#include "base/failure.hpp"
#include "base/subprocess.hpp"

namespace rdmasan {
namespace {

TEST(Text, PrintableKeepsUtf8AndEscapesTheRest) {
  EXPECT_EQ(printable("café 🙂"), "café 🙂");
  EXPECT_EQ(printable("\x1b[2J\n\xff\xc2\x9b\xc0\x80\xe2\x82"), R"(\x1b[2J\x0a\xff\xc2\x9b\xc0\x80\xe2\x82)");
}

TEST(Text, ShellLineSurvivesAShell) {
  const std::string line = shell_line({"printf", "%s|", "", "a b", "it's", "$(false)", "*", "x=1"});
  EXPECT_EQ(capture({.argv = {"sh", "-c", line}}).output, "|a b|it's|$(false)|*|x=1|");
}

TEST(Subprocess, FailuresHaveTheShellsCodes) {
  const auto code_of = [](const std::string& program) {
    try {
      return capture({.argv = {program, "-c", "kill -TERM $$"}}).status.as_shell_code();
    } catch (const Failure& failure) {
      return failure.code();
    }
  };
  EXPECT_EQ(code_of("no-such-program"), 127);
  EXPECT_EQ(code_of("/etc/passwd"), 126);
  EXPECT_EQ(code_of("sh"), 143);
}

TEST(Text, SizesAreForPeople) {
  EXPECT_EQ(size_text(344), "344 bytes");
  EXPECT_EQ(size_text(12288), "12 KiB");
  EXPECT_EQ(size_text(24903680), "23.8 MiB");
  EXPECT_EQ(size_text((1 << 30) - 1), "1 GiB");
  EXPECT_EQ(size_text(~std::uint64_t{0}), "16 EiB");
}

}  // namespace
}  // namespace rdmasan
