#include "session/outputs.hpp"

#include <gmock/gmock.h>

#include "failure_code.hpp"
#include "session/file_patterns.hpp"

namespace rdmasan {
namespace {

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

TEST(FilePatterns, Expand) {
  EXPECT_EQ(expand_pattern("%p-%%r-%x%"), std::to_string(::getpid()) + "-%r-%x%");
}

}  // namespace
}  // namespace rdmasan
