#include "lab/catalogue/fields.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace rdmasan::lab {

Fields::Fields(std::string_view text, std::string origin, std::initializer_list<std::string_view> known_keys)
    : origin_(std::move(origin)) {
  for (const std::string_view line : split(text, '\n')) {
    if (trim(line).empty() || line.starts_with('#')) continue;
    if (line.starts_with(' ') && !fields_.empty()) {
      fields_.back().second += fmt::format(" {}", trim(line));
      continue;
    }
    const std::size_t colon = line.find(':');
    const std::string_view key = line.substr(0, colon);
    if (colon == std::string_view::npos ||
        std::find(known_keys.begin(), known_keys.end(), key) == known_keys.end()) {
      throw mistake(fmt::format("`{}` is not a known field", printable(key)));
    }
    fields_.emplace_back(key, trim(line.substr(colon + 1)));
  }
}

std::vector<std::string> Fields::all(std::string_view key) const {
  std::vector<std::string> values;
  for (const auto& [name, value] : fields_) {
    if (name == key) values.push_back(value);
  }
  return values;
}

std::vector<std::string> Fields::words(std::string_view key) const {
  const std::string text = join(all(key), " ");
  std::vector<std::string> found;
  for (const std::string_view word : split(text, ' ')) {
    if (!word.empty()) found.emplace_back(word);
  }
  return found;
}

std::string Fields::optional(std::string_view key, std::string_view fallback) const {
  const std::vector<std::string> values = all(key);
  if (values.size() > 1) throw mistake(fmt::format("`{}` is given twice", key));
  return values.empty() ? std::string(fallback) : values.front();
}

std::string Fields::required(std::string_view key) const {
  std::string value = optional(key);
  if (value.empty()) throw mistake(fmt::format("`{}` is missing", key));
  return value;
}

Failure Fields::mistake(std::string_view what) const {
  return {fmt::format("{}: {}", origin_, what), "docs/lab.md describes the fields", exit_code::usage};
}

}  // namespace rdmasan::lab
