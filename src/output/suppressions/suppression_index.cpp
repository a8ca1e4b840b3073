#include "output/suppressions/suppression_index.hpp"

#include <cstring>

namespace rdmasan {
namespace {

constexpr std::size_t piece_size = sizeof(std::uint32_t);

std::uint32_t piece_at(std::string_view text, std::size_t at) {
  std::uint32_t piece = 0;
  std::memcpy(&piece, &text[at], piece_size);
  return piece;
}

}  // namespace

SuppressionIndex::SuppressionIndex(const std::vector<Suppression>& suppressions) {
  for (std::size_t place = 0; place < suppressions.size(); ++place) {
    std::string_view pattern = suppressions[place].pattern;
    pattern = pattern.substr(0, pattern.find_first_of("[\\"));
    // Generated patterns share most of their text, so the piece with the fewest entries so far is chosen.
    std::vector<std::size_t>* shortest = nullptr;
    for (std::size_t at = 0; at + piece_size <= pattern.size() && (shortest == nullptr || !shortest->empty());
         ++at) {
      if (pattern.substr(at, piece_size).find_first_of("*?") != pattern.npos) continue;
      std::vector<std::size_t>& filed = by_piece_[piece_at(pattern, at)];
      if (shortest == nullptr || filed.size() < shortest->size()) shortest = &filed;
    }
    shortest != nullptr ? shortest->push_back(place) : void(unfiled_.insert(place));
  }
}

std::set<std::size_t> SuppressionIndex::candidates_for(const Finding& finding) const {
  std::set<std::size_t> candidates = unfiled_;
  if (by_piece_.empty()) return candidates;
  const auto look_up = [&](std::string_view name) {
    for (std::size_t at = 0; at + piece_size <= name.size(); ++at) {
      if (const auto filed = by_piece_.find(piece_at(name, at)); filed != by_piece_.end())
        candidates.insert(filed->second.begin(), filed->second.end());
    }
  };
  look_up(finding.owner);
  std::vector<std::string> fingerprints = native_fingerprints(finding);
  fingerprints.push_back(finding.fingerprint);
  for (const std::string& fingerprint : fingerprints) {
    look_up(fingerprint);
    look_up(fingerprint_with_variant(fingerprint, finding.variant));
  }
  for (const LabelledStack& labelled : finding.stacks) {
    for (const Frame& frame : labelled.stack) {
      for (const std::string* name : {&frame.function, &frame.module, &frame.file}) look_up(*name);
    }
  }
  return candidates;
}

}  // namespace rdmasan
