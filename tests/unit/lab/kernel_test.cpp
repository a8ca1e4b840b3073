#include "lab/kernels/kernel.hpp"

#include "lab/failures.hpp"
#include "lab/kernels/debian_kernel.hpp"
#include "lab/kernels/kernel_config.hpp"
#include "lab/kernels/module_tree.hpp"

namespace rdmasan::lab {
namespace {

using testing::ElementsAre;

TEST(Kernel, SeriesIsTheFirstTwoNumbers) {
  EXPECT_EQ(series_of("6.1.0-59-amd64"), "6.1");
  EXPECT_EQ(series_of("6.12.122+deb12-amd64"), "6.12");
  EXPECT_EQ(series_of("6.19-rc1"), "6.19");
  EXPECT_EQ(series_of("next"), "");
}

TEST(Kernel, AnUnbuiltTreeIsBadUsage) {
  const TemporaryFolder tree, folder;
  const Cache cache(folder.path());
  Archive archive(cache);
  replace_file(tree.path() / ".config", "");
  EXPECT_THAT([&] { find_kernel(tree.path(), {}, cache, archive); },
              FailsWith(exit_code::usage, cpu::kernel_image));
  EXPECT_THAT([&] { find_kernel("debian-x", {}, cache, archive); }, FailsWith(exit_code::usage, "no kernel"));
}

TEST(KernelConfig, BuiltInAndModularBothCount) {
  const KernelConfig config("CONFIG_A=y\nCONFIG_B=m\n# CONFIG_C is not set\nCONFIG_DD=y\n");
  EXPECT_THAT(config.lacking({"A", "B", "C", "D"}), ElementsAre("C", "D"));
}

TEST(KernelConfig, NamesEverythingButFailsOnlyForWhatIsRequired) {
  const KernelConfig config("CONFIG_A=y\n");
  EXPECT_NO_THROW(check_config(config, {{"booting", {"A"}, true}, {"tracing", {"B"}}}));
  const auto check = [&] { check_config(config, {{"booting", {"A", "C", "D"}, true}, {"tracing", {"B"}}}); };
  EXPECT_THAT(check, FailsWith(exit_code::own_failure, "for booting: CONFIG_C CONFIG_D"));
  EXPECT_THAT(check, FailsWith(exit_code::own_failure, "for tracing (optional): CONFIG_B"));
}

TEST(Package, TheNewestGoesByNumbersAndNotByLetters) {
  EXPECT_EQ(newest_of({"linux-image-7.2.9-amd64", "linux-image-7.2.12-amd64", "linux-image-7.2.6-amd64"}),
            "linux-image-7.2.12-amd64");
}

TEST(Package, ComesFromTheFirstRecord) {
  const Package package =
      parse_package("Package: a\nVersion: 1:2-3\nDepends: b (= 1), c:any | d, e\n\nPackage: z\nVersion: 9\n")
          .value_or(Package{});
  EXPECT_EQ(package.name, "a");
  EXPECT_EQ(package.version, "1:2-3");
  EXPECT_THAT(package.depends, ElementsAre("b", "c", "e"));
  EXPECT_FALSE(parse_package("N: Unable to locate package a\n"));
}

}  // namespace
}  // namespace rdmasan::lab
