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

Failure cut_short(const fs::path& piece) {
  return Failure("the trace " + piece.string() + " is cut short", "copy it again");
}

// Leaves out the opening of each later piece, which only repeats what the pieces before it have said.
class Joiner : public EventSink {
 public:
  explicit Joiner(EventSink& sink) : sink_(sink) {}
  void expect_piece_after(const fs::path& previous) { previous_ = &previous; }

  void accept(const Event& event) override {
    if (previous_ == nullptr) {
      last_time_ = event.time;
      return sink_.accept(event);
    }
    // An opening has the time of the last event before it.
    if (event.time != last_time_) throw cut_short(*previous_);
    if (std::holds_alternative<Tick>(event.what)) previous_ = nullptr;
  }

 private:
  EventSink& sink_;
  const fs::path* previous_ = nullptr;  // set while an opening is read
  Time last_time_{};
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
  Joiner joiner(sink);
  for (auto piece = pieces.begin(); piece + 1 != pieces.end(); ++piece) {
    if (!read(*piece, joiner)) throw cut_short(*piece);
    joiner.expect_piece_after(*piece);
  }
  read(pieces.back(), pieces.size() == 1 ? sink : joiner);  // the newest may still be growing
}

}  // namespace rdmasan::trace
