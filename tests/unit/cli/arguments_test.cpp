#include "cli/arguments.hpp"

#include <gmock/gmock.h>

#include "cli/commands.hpp"
#include "failure_code.hpp"

namespace rdmasan::cli {
namespace {

using namespace std::chrono_literals;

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

TEST(Since, ReadsTheUsualWaysToSayATime) {
  ::setenv("TZ", "EST5", 1);
  const WallTime midnight = std::chrono::sys_days(std::chrono::year(2026) / 1 / 31) + 5h;
  const WallTime now = midnight + 12h;
  const std::map<std::string, Since> cases{{"10m", now - 10min},
                                           {"-1.5h", now - 90min},
                                           {"90", Time(90s)},
                                           {"+2m", Time(2min)},
                                           {"@60", WallTime(60s)},
                                           {"11:30", midnight + 690min},
                                           {"13:00", midnight - 11h},
                                           {"2026-01-31", midnight},
                                           {"2026-01-31 01:00:05", midnight + 1h + 5s},
                                           {"2026-01-31T06:00:00Z", midnight + 1h}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(parse_since(text, now), expected) << text;
  for (const char* text : {"", "m", "soon", "25:00", "nan", "10 parsecs", "--5"})
    EXPECT_THROW(parse_since(text, now), Failure) << text;
}

}  // namespace
}  // namespace rdmasan::cli
