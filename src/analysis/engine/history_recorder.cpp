#include "analysis/engine/history_recorder.hpp"

#include <algorithm>

namespace rdmasan {

void HistoryRecorder::observe(const Event& event, const Ledger& ledger) {
  if (const auto* started = std::get_if<SessionStarted>(&event.what);
      started != nullptr && timeline_.samples == 0) {
    timeline_.began = WallTime(Time(std::clamp<std::int64_t>(started->wall_clock, 0, std::int64_t{1} << 56)));
    timeline_.first = timeline_.began.time_since_epoch() / timeline_.step;
  }
  if (event.time >= next_sample_) sample_until(event.time);
  if (const auto* released = std::get_if<Released>(&event.what)) {
    const Object* object = ledger.find(released->object);
    if (object == nullptr) return;
    // A pool share of built-in code gets its owner only after it is created.
    std::uint64_t& owned = series_of(object->resource, object->owner).live;
    std::uint64_t& live = owned > 0 ? owned : series_of(object->resource, NameId::none).live;
    live -= live > 0 ? 1 : 0;
  } else if (const auto* freed = std::get_if<DeviceFreed>(&event.what)) {
    mark(event.time, ledger.device_name(freed->device) + " removed");
  } else if (const auto* unloaded = std::get_if<ModuleUnloaded>(&event.what)) {
    const NameId module = ledger.names().own(unloaded->module);
    if (ledger.has_used_rdma(module)) mark(event.time, ledger.names().text(module) + " unloaded");
  }
}

void HistoryRecorder::add(const Object& object) { ++series_of(object.resource, object.owner).live; }

HistoryRecorder::Series& HistoryRecorder::series_of(Resource resource, NameId owner) {
  return series_[owner][static_cast<std::size_t>(resource)];
}

void HistoryRecorder::mark(Time time, std::string text) {
  if (timeline_.marks.size() < History::max_marks)
    timeline_.marks.push_back({timeline_.began + time, std::move(text)});
}

void HistoryRecorder::sample_until(Time now) {
  const auto for_each_series = [&](const auto& visit) {
    for (auto& [owner, of_owner] : series_) {
      for (Series& series : of_owner) {
        if (series.live > 0 || !series.samples.empty()) visit(series);
      }
    }
  };
  while ((next_sample_ = timeline_.time_of(timeline_.samples) - timeline_.began) <= now) {
    ++timeline_.samples;
    for_each_series([&](Series& series) {
      series.samples.resize(timeline_.samples);
      series.samples.back() = series.live;
    });
    if (timeline_.samples < History::max_samples - 1) continue;
    // The series are full, so double the step and keep every other sample. If the first sample falls on an
    // odd step, it stands in for the even one before the session began.
    const std::size_t odd = timeline_.first % 2;
    timeline_.samples = (timeline_.samples + odd + 1) / 2;
    for_each_series([&](Series& series) {
      for (std::size_t i = 1; i < timeline_.samples; ++i) series.samples[i] = series.samples[2 * i - odd];
      series.samples.resize(timeline_.samples);
    });
    timeline_.first /= 2;
    timeline_.step *= 2;
  }
}

History HistoryRecorder::history(const Ledger& ledger) const {
  History history = timeline_;
  ++history.samples;
  for (const auto& [owner, of_owner] : series_) {
    for (std::size_t kind = 0; kind < resource_count; ++kind) {
      const Series& series = of_owner[kind];
      if (series.live == 0 && series.samples.empty()) continue;
      auto& samples = history.series[{static_cast<Resource>(kind), ledger.names().text(owner)}] =
          series.samples;
      samples.resize(history.samples);
      samples.back() = series.live;
    }
  }
  return history;
}

}  // namespace rdmasan
