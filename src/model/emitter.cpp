#include "model/emitter.hpp"

#include <fmt/core.h>

namespace rdmasan {

NameId Emitter::name(std::string_view text) {
  if (text.empty()) return NameId::none;
  if (const auto known = names_.find(text); known != names_.end()) return known->second;
  emit(NameDefined{std::string(text)});
  return names_.emplace(texts_.emplace_back(text), static_cast<NameId>(names_.size() + 1)).first->second;
}

StackId Emitter::stack(const Stack& frames) {
  if (frames.empty()) return StackId::none;
  std::string key;
  for (const Frame& f : frames) {
    fmt::format_to(std::back_inserter(key), "{}:{}{}:{}{}:{}{}:{}{} {} {} {};", f.function.size(), f.function,
                   f.module.size(), f.module, f.file.size(), f.file, f.build_id.size(), f.build_id,
                   f.inlined ? '+' : '-', f.line, f.offset, f.address);
  }
  const auto [entry, is_new] = stacks_.try_emplace(key, static_cast<StackId>(stacks_.size() + 1));
  if (!is_new) return entry->second;
  StackDefined defined{frames};
  for (std::uint32_t i = 0; i < frames.size(); ++i) {
    if (!frames[i].build_id.empty()) defined.origins.push_back({i, frames[i].build_id, frames[i].address});
  }
  emit(std::move(defined));
  return entry->second;
}

}  // namespace rdmasan
