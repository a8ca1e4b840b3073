#include "sweep/sites.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <map>

#include "model/kernel_fault.hpp"

namespace rdmasan::sweep {
namespace {

auto place_of(const Stack& call) {
  const Frame& caller = caller_of(call);
  return std::tuple(caller.module, caller.function, caller.offset, call.front().function);
}

}  // namespace

bool is_chosen(const Site& site, const std::vector<std::string>& patterns) {
  const Frame& caller = caller_of(site.stack);
  std::vector<std::string> names{site.fault, caller.module};
  for (const Frame* frame = site.stack.data(); frame <= &caller; ++frame)
    names.emplace_back(plain_function(frame->function));
  return patterns.empty() || std::ranges::any_of(patterns, [&](const std::string& pattern) {
           return std::ranges::any_of(
               names, [&](auto& name) { return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0; });
         });
}

std::vector<SweptModule> coverage(const std::vector<Stack>& known, const std::vector<Stack>& tried) {
  std::map<decltype(place_of({})), bool> places;
  for (const Stack& site : known) places[place_of(site)] = false;
  for (const Stack& site : tried) {
    if (!known.empty()) places[place_of(site)] = true;
  }
  std::vector<SweptModule> modules;
  for (const auto& [place, was_tried] : places) {
    const auto& [module, function, offset, call] = place;
    if (modules.empty() || modules.back().name != module) modules.push_back({module});
    ++modules.back().sites;
    if (was_tried) {
      ++modules.back().tried;
    } else {
      modules.back().untried.push_back(fmt::format("{}@{}", call, plain_function(function)));
    }
  }
  return modules;
}

}  // namespace rdmasan::sweep
