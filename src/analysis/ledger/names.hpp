#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "model/event.hpp"

namespace rdmasan {

// The names and stacks that a session has defined. An unknown id reads as empty.
class Names {
 public:
  Names();

  void define(const NameDefined& event) { defined_.push_back(intern(event.text)); }
  void define(const StackDefined& event);

  // The ledger also takes names from frames, so it numbers all names itself. `own` turns the id in an event
  // into the ledger's id, which is the one that `text` takes.
  NameId own(NameId from_event) const { return at(defined_, from_event); }
  NameId intern(std::string_view text);

  // Returns a name such as "server (pid 42)". Its id holds both parts, so the text can be put together again
  // after `release` has freed it.
  NameId label(NameId program, int pid);
  void release(NameId label) { labels_.erase(label); }

  const std::string& text(NameId id) const {
    return static_cast<std::uint32_t>(id) < first_label ? at(texts_, id) : label_text(id);
  }
  const std::string& text_from_event(NameId id) const { return text(own(id)); }
  const Stack& stack(StackId id) const { return at(stacks_, id); }
  // Identifies a stack's site (see `site_of`) by the first stack that was defined with that site.
  StackId site(StackId id) const { return at(sites_, id); }

  // Returns the module that called into the kernel's verbs layer, or `none` if the caller is built-in code.
  NameId verbs_caller(StackId id) const { return at(verbs_callers_, id); }

  NameId user_owner(StackId id, Resource resource);

 private:
  static constexpr std::uint32_t first_label = 1U << 31;
  static constexpr int pid_bits = 22;

  struct FrameOrder {
    bool operator()(std::span<const Frame> a, std::span<const Frame> b) const {
      return std::ranges::lexicographical_compare(a, b);
    }
  };

  const std::string& label_text(NameId id) const;

  template <class Items, class Id>
  static const typename Items::value_type& at(const Items& items, Id id) {
    const auto index = static_cast<std::size_t>(id);
    return items[index < items.size() ? index : 0];
  }

  std::deque<std::string> texts_;
  std::map<std::string_view, NameId> ids_;
  std::vector<NameId> defined_;
  std::vector<NameId> programs_;  // those of the labels
  mutable std::map<NameId, std::string> labels_;
  std::deque<Stack> stacks_;
  std::vector<StackId> sites_;
  std::map<std::span<const Frame>, StackId, FrameOrder> sites_by_frames_;  // the frames lie in `stacks_`
  std::vector<NameId> verbs_callers_;
  std::vector<std::pair<Resource, NameId>> user_owners_;  // caches `user_owner` for each stack
};

}  // namespace rdmasan
