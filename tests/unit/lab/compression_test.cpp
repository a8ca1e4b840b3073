#include "lab/kernels/compression.hpp"

#include <gmock/gmock.h>

#include "base/failure.hpp"

namespace rdmasan::lab {
namespace {

using namespace std::string_literals;

// The word "kernel", compressed by gzip.
const std::string gzipped_word =
    "\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\xcb\x4e\x2d\xca\x4b\xcd\x01\x00\xab\x9a\xd2\x5d\x06\x00\x00\x00"s;

std::optional<std::string> unwrapped(const std::string& contents) {
  const TemporaryFolder folder;
  replace_file(folder.path() / "image", contents);
  return unwrapped_image(folder.path() / "image");
}

std::string zboot_image(const std::string& payload) {
  return "MZ\0\0zimg\x14\0\0\0"s + static_cast<char>(payload.size()) + "\0\0\0code"s + payload + "more code";
}

TEST(UnwrappedImage, IsWhatAGzipFileOrAnEfiProgramHolds) {
  EXPECT_EQ(unwrapped(gzipped_word), "kernel");
  EXPECT_EQ(unwrapped(zboot_image(gzipped_word)), "kernel");
}

TEST(UnwrappedImage, IsNothingForAnImageThatQemuCanBoot) {
  EXPECT_EQ(unwrapped("MZ\0\0 and the rest of a bzImage"s), std::nullopt);
  EXPECT_EQ(unwrapped(""), std::nullopt);
}

TEST(UnwrappedImage, RefusesADamagedOne) {
  for (const std::size_t kept : {18, 34}) {
    EXPECT_THAT(
        [&] { unwrapped(zboot_image(gzipped_word).substr(0, kept)); },
        testing::Throws<Failure>(testing::Property(&Failure::what, testing::HasSubstr("cannot decompress"))));
  }
}

}  // namespace
}  // namespace rdmasan::lab
