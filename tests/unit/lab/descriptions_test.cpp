#include "lab/catalogue/bug.hpp"
#include "lab/catalogue/scenario.hpp"
#include "lab/failures.hpp"

namespace rdmasan::lab {
namespace {

using testing::ElementsAre;

constexpr std::string_view bug_text =
    "summary: two\n"
    "  lines\n"
    "kernel: 6.1\n"
    "scenario: nfs\n"
    "source: net/a net/b\n"
    "module: net/a/a.ko\n";

TEST(Scenario, ReadsOnlyTheFirstCommentBlock) {
  const Scenario scenario = parse_scenario(
      "#!/bin/bash\n# summary: a: b\n# packages: x  y\n# timeout: 7\n# soft-roce: no\n\n# not: a field\n",
      "/some/where/mine.sh");
  EXPECT_EQ(scenario.name, "mine");
  EXPECT_EQ(scenario.summary, "a: b");
  EXPECT_THAT(scenario.packages, ElementsAre("x", "y"));
  EXPECT_EQ(scenario.timeout.count(), 7);
  EXPECT_FALSE(scenario.soft_roce);
}

TEST(Scenario, NamesTheMistake) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "`summary` is missing"},
      {"# summary: a\n# summary: b\n", "given twice"},
      {"# summary: a\n# timeuot: 1\n", "`timeuot` is not a known field"},
      {"# summary: a\n# timeout: 1s\n", "whole number"},
      {"# summary: a\n# soft-roce: off\n", "yes or no"},
  };
  for (const auto& wrong : cases) {
    EXPECT_THAT([&] { parse_scenario(wrong.first, "s.sh"); }, FailsWith(exit_code::usage, wrong.second));
  }
}

TEST(Bug, TheControlSharesOnlySharedEdits) {
  const Bug bug = parse_bug(
      std::string(bug_text) + "edit: a.c s/a b/c/\n# why\ncontrol-edit: b.c 2d\nshared-edit: c.c 3d\n",
      "x/b");
  const auto edit_of = [](const char* file) { return testing::Field(&Edit::file, file); };
  EXPECT_EQ(bug.summary, "two lines");
  EXPECT_THAT(bug.edits(false), ElementsAre(edit_of("c.c"), edit_of("a.c")));
  EXPECT_THAT(bug.edits(true), ElementsAre(edit_of("c.c"), edit_of("b.c")));
  EXPECT_EQ(bug.bug_edits.at(0).expression, "s/a b/c/");
}

TEST(Bug, NamesTheMistake) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "same as its control"},
      {"edit: a.c\n", "FILE EXPRESSION"},
      {"edit: ../a.c 1d\n", "not a path within"},
      {"edit: /a.c 1d\n", "not a path within"},
  };
  for (const auto& wrong : cases) {
    EXPECT_THAT([&] { parse_bug(std::string(bug_text) + wrong.first, "b"); },
                FailsWith(exit_code::usage, wrong.second));
  }
}

TEST(Edit, AppliesOnceAndThenIsStale) {
  const TemporaryFolder source;
  replace_file(source.path() / "a.c", "void f()\n{\n\tput();\n}\nvoid g()\n{\n\tput();\n}\n");
  const Edit edit{"a.c", R"(/^void f\(/,/^}/ {/put/d})"};
  apply_edit(edit, source.path());
  EXPECT_EQ(read_file(source.path() / "a.c"), "void f()\n{\n}\nvoid g()\n{\n\tput();\n}\n");
  EXPECT_THAT([&] { apply_edit(edit, source.path()); }, FailsWith(exit_code::own_failure, "changes nothing"));
  EXPECT_THAT([&] { apply_edit({"b.c", "1d"}, source.path()); }, FailsWith(exit_code::own_failure, "b.c"));
  EXPECT_THAT([&] { apply_edit({"a.c", "s/("}, source.path()); }, FailsWith(exit_code::own_failure, "sed"));
}

TEST(ShippedFiles, AreValidAndEachBugHasItsScenario) {
  const fs::path lab = fs::path(RDMASAN_SOURCE_DIR) / "share/lab";
  for (const fs::directory_entry& file : fs::directory_iterator(lab / "scenarios")) {
    EXPECT_GT(find_scenario(file.path()).timeout.count(), 0) << file;
  }
  for (const fs::directory_entry& folder : fs::directory_iterator(lab / "bugs")) {
    EXPECT_TRUE(fs::exists(lab / "scenarios" / (find_bug(folder.path()).scenario + ".sh"))) << folder;
  }
}

}  // namespace
}  // namespace rdmasan::lab
