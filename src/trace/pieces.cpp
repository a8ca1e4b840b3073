#include "trace/pieces.hpp"

#include <map>
#include <optional>

#include "base/failure.hpp"
#include "trace/reader.hpp"

namespace rdmasan::trace {
namespace {

std::optional<SessionStarted> start_of(const fs::path& file) {
  struct : EventSink {
    std::optional<SessionStarted> start;
    void accept(const Event& event) override {
      if (const auto* started = std::get_if<SessionStarted>(&event.what)) start = *started;
    }
  } finder;
  try {
    // A pipe cannot be read twice.
    if (std::error_code ignored; fs::is_regular_file(file, ignored)) read(file, finder, 1);
  } catch (const Failure&) {
    return std::nullopt;  // the damage is reported when the file is read in earnest
  }
  return finder.start;
}

// Leaves out the opening of a piece, which only repeats what the pieces before it have said.
class AfterOpening : public EventSink {
 public:
  explicit AfterOpening(EventSink& sink) : sink_(sink) {}
  void accept(const Event& event) override {
    if (has_opened_) sink_.accept(event);
    has_opened_ |= std::holds_alternative<Tick>(event.what);
  }

 private:
  EventSink& sink_;
  bool has_opened_ = false;
};

}  // namespace

std::vector<Pieces> join_pieces(const std::vector<fs::path>& files) {
  using Session = std::tuple<std::string, std::int64_t, std::int32_t, std::vector<std::string>>;
  std::map<std::pair<Session, std::uint64_t>, std::size_t> places;
  for (std::size_t i = 0; i < files.size() && files.size() > 1; ++i) {
    if (const auto start = start_of(files[i]))
      places.try_emplace({{start->host, start->wall_clock, start->rank, start->argv}, start->earlier_pieces},
                         i);
  }
  std::vector<Pieces> joined;
  joined.reserve(files.size());
  for (const fs::path& file : files) joined.push_back({file});
  for (auto piece = places.rbegin(); piece != places.rend(); ++piece) {
    const auto& [session, number] = piece->first;
    const auto before = places.find({session, number - 1});
    if (before == places.end()) continue;
    Pieces& later = joined[piece->second];
    later.insert(later.begin(), files[before->second]);
    joined[before->second] = std::exchange(later, {});
  }
  std::erase(joined, Pieces());
  return joined;
}

void read_pieces(const Pieces& pieces, EventSink& sink) {
  read(pieces.front(), sink);
  for (std::size_t i = 1; i < pieces.size(); ++i) {
    AfterOpening rest(sink);
    read(pieces[i], rest);
  }
}

}  // namespace rdmasan::trace
