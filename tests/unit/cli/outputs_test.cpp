#include "cli/outputs.hpp"

#include <gmock/gmock.h>

#include "base/failure.hpp"
#include "cli/arguments.hpp"
#include "cli/file_patterns.hpp"
#include "rules/rule.hpp"

namespace rdmasan::cli {
namespace {

int failure_code(const std::function<void()>& action) {
  try {
    action();
  } catch (const Failure& failure) {
    return failure.remedy().empty() ? -1 : failure.code();
  }
  return 0;
}

TEST(ExitCode, FirstThatAppliesWins) {
  Report report{.command_end = CommandEnded{.signal = 9},
                .timed_out = true,
                .incomplete_reasons = {"lost"},
                .not_observed = "idle",
                .findings = {{.severity = Severity::warning}}};
  EXPECT_EQ(exit_code_for(report, {.style = {.fail_on = Severity::warning}}, true), 23);
  EXPECT_EQ(exit_code_for(report, {}, true), 124);
  report.timed_out = false;
  EXPECT_EQ(exit_code_for(report, {}, true), 137);
  EXPECT_EQ(exit_code_for(report, {.style = {.allow_no_rdma = true}}, false), 24);
  report = {.not_observed = "idle"};
  EXPECT_EQ(exit_code_for(report, {}, true), 24);
  EXPECT_EQ(exit_code_for(report, {.style = {.allow_no_rdma = true}}, true), 0);
  report = {.findings = {{.severity = Severity::error}}};
  EXPECT_EQ(exit_code_for(report, {.style = {.fail_on = std::nullopt}}, true), 0);
}

TEST(Outputs, BadTargetsAreRefusedUpFront) {
  const auto code = [](const std::string& request) {
    return failure_code([&] { Outputs({.reports = {request}}, stderr); });
  };
  for (const char* request : {"report.pdf", "yaml:out.json", "json:"}) EXPECT_EQ(code(request), 2) << request;
  for (const char* request : {"/no/such/folder.json", "json:/tmp", "/proc/report.json"})
    EXPECT_EQ(code(request), 125) << request;
  for (const char* request : {"-", "json:-", "text:/dev/null"}) EXPECT_EQ(code(request), 0) << request;
}

TEST(Arguments, BadUsageIsTwo) {
  for (const std::vector<std::string>& arguments :
       std::vector<std::vector<std::string>>{{"wach"},
                                             {"report"},
                                             {"watch", "--setle", "3"},
                                             {"watch", "--settle", "-1"},
                                             {"watch", "--settle", "nan"},
                                             {"watch", "--fail-on", "all"},
                                             {"watch", "--buffer-size", "1"},
                                             {"lab", "--control"}}) {
    EXPECT_EQ(failure_code([&] { parse(arguments); }), 2) << arguments.back();
  }
}

TEST(FilePatterns, Expand) {
  EXPECT_EQ(expand_pattern("%p-%%r-%x%"), std::to_string(::getpid()) + "-%r-%x%");
}

TEST(Docs, EveryRuleHasItsEntry) {
  const std::string page = read_file(RDMASAN_SOURCE_DIR "/docs/rules.md");
  for (const RuleEntry* rule : all_rules())
    EXPECT_THAT(page, testing::HasSubstr("`" + std::string(rule->id) + "`"));
}

}  // namespace
}  // namespace rdmasan::cli
