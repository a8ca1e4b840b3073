#include "analysis/ledger/names.hpp"

#include <algorithm>

#include "model/kernel_names.hpp"
#include "model/process_label.hpp"
#include "model/verbs_libraries.hpp"

namespace rdmasan {

Names::Names() {
  define(NameDefined{});
  define(StackDefined{});
}

void Names::define(const StackDefined& event) {
  const auto id = static_cast<StackId>(stacks_.size());
  Stack& stack = stacks_.emplace_back(event.frames);
  for (const FrameOrigin& origin : event.origins) {
    if (origin.frame >= stack.size()) continue;
    stack[origin.frame].build_id = origin.build_id;
    stack[origin.frame].address = origin.address;
  }
  sites_.push_back(sites_by_frames_.try_emplace(site_of(stack), id).first->second);
  user_owners_.emplace_back();
  const auto caller = std::ranges::find_if(stack, [](const Frame& f) {
    return f.module == kernel_image ? !is_core_frame(f) : f.module != "ib_core";
  });
  verbs_callers_.push_back(caller == stack.end() || caller->module == kernel_image ? NameId::none
                                                                                   : intern(caller->module));
}

NameId Names::user_owner(StackId id, Resource resource) {
  if (static_cast<std::size_t>(id) >= user_owners_.size()) return NameId::none;
  auto& answer = user_owners_[static_cast<std::size_t>(id)];
  if (answer.first != resource) answer = {resource, intern(rdmasan::user_owner(stack(id), resource))};
  return answer.second;
}

NameId Names::label(NameId program, int pid) {
  const std::size_t place = std::ranges::find(programs_, program) - programs_.begin();
  if (place >= first_label >> pid_bits || pid >> pid_bits != 0)
    return intern(process_label(text(program), pid));
  if (place == programs_.size()) programs_.push_back(program);
  return static_cast<NameId>(first_label | place << pid_bits | pid);
}

const std::string& Names::label_text(NameId id) const {
  const std::uint32_t bits = static_cast<std::uint32_t>(id) - first_label;
  if (bits >> pid_bits >= programs_.size()) return texts_.front();
  const auto [entry, is_new] = labels_.try_emplace(id);
  if (is_new)
    entry->second =
        process_label(text(programs_[bits >> pid_bits]), static_cast<int>(bits % (1U << pid_bits)));
  return entry->second;
}

NameId Names::intern(std::string_view text) {
  if (const auto known = ids_.find(text); known != ids_.end()) return known->second;
  const auto id = static_cast<NameId>(texts_.size());
  ids_.emplace(texts_.emplace_back(text), id);
  return id;
}

}  // namespace rdmasan
