
#include <fmt/core.h>

#include <charconv>
#include <ctime>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

namespace rdmasan::cli {
namespace {

using namespace std::chrono_literals;

std::optional<Since> parse_amount(std::string_view text, WallTime now) {
  static const std::map<std::string_view, Time> units{{"", 1s},      {"s", 1s}, {"m", 1min},
                                                      {"min", 1min}, {"h", 1h}, {"d", 24h}};
  const char sign = text.find_first_of("+-@") == 0 ? text[0] : '\0';
  if (sign != '\0') text.remove_prefix(1);
  double number = -1;
  text.remove_prefix(
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed).ptr -
      text.data());
  const auto unit = units.find(trim(text));
  if (unit == units.end() || !(number >= 0 && number * seconds(unit->second) < 1e10)) return std::nullopt;
  const auto amount = std::chrono::duration_cast<Time>(number * unit->second);
  if (sign == '@') return WallTime(amount);
  return sign == '+' || (sign == '\0' && unit->first.empty()) ? Since(amount) : Since(now - amount);
}

std::optional<Since> parse_date(const std::string& text, WallTime now) {
  const std::time_t today = std::chrono::system_clock::to_time_t(now);
  for (const std::string_view form :
       {"%F", "%F %R", "%F %T", "%FT%R", "%FT%T", "%FT%T%z", "%F %T%z", "%R", "%T"}) {
    std::tm parts{};
    ::localtime_r(&today, &parts);
    parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
    parts.tm_isdst = -1;
    const char* rest = ::strptime(text.c_str(), std::string(form).c_str(), &parts);
    if (rest == nullptr || *rest != '\0') continue;
    const long zone = parts.tm_gmtoff;
    std::time_t moment = form.ends_with("%z") ? ::timegm(&parts) - zone : std::mktime(&parts);
    if (moment > today && !form.starts_with("%F")) {
      --parts.tm_mday;
      moment = std::mktime(&parts);
    }
    return WallTime(std::chrono::seconds(moment));
  }
  return std::nullopt;
}

}  // namespace

Since parse_since(const std::string& text, WallTime now) {
  if (const auto since = parse_amount(text, now)) return *since;
  if (const auto since = parse_date(text, now)) return *since;
  throw Failure(fmt::format("--since {} is no time", text),
                "give 10m for ten minutes ago, +10m or 600 for that long into the session, 14:30, or "
                "'2026-01-31 14:30'",
                exit_code::usage);
}

}  // namespace rdmasan::cli
