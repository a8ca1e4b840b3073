#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "analysis/engine/analysis.hpp"
#include "model/emitter.hpp"
#include "model/rules.hpp"

namespace rdmasan {

using namespace std::chrono_literals;

// Plays a session event by event, as a collector would.
class Story : private EventSink {
 public:
  struct Link {
    ObjectId cm_id, pd, cq, qp;
  };

  explicit Story(Space space = Space::kernel, std::vector<std::string> argv = {"workload"},
                 SessionStarted start = {}) {
    start.space = space;
    start.kernel = "6.1.0";
    start.argv = std::move(argv);
    out.emit(std::move(start));
    out.emit(DeviceDescribed{device, out.name("rxe0"), out.name("rdma_rxe")});
  }

  StackId site(const std::string& module, const std::string& function) {
    return out.stack(
        {{.function = "ib_verb", .module = "ib_core"}, {.function = function, .module = module}});
  }

  ObjectId make(Resource resource, const std::string& owner, Parents parents = {}, std::uint16_t traits = 0) {
    pass(1ms);
    const ObjectId id = out.new_object();
    const bool is_older = (traits & trait::preexisting) != 0;
    out.emit(
        Created{.object = id,
                .resource = resource,
                .traits = traits,
                .device = device,
                .stack = is_older ? StackId::none : site(owner, fmt::format("make_{}", info(resource).id)),
                .declared_owner =
                    out.name(resource == Resource::qp && parents[2] != ObjectId::none ? "rdma_cm" : owner),
                .number = static_cast<std::uint32_t>(id),
                .parents = parents});
    return id;
  }

  Link connect(const std::string& owner, ObjectId shared_pd = {}) {
    Link link{.cm_id = make(Resource::cm_id, owner)};
    link.pd = shared_pd == ObjectId::none ? make(Resource::pd, owner) : shared_pd;
    link.cq = make(Resource::cq, owner);
    link.qp = make(Resource::qp, owner, {link.pd, link.cq, link.cm_id});
    return link;
  }

  void release(const std::vector<ObjectId>& objects) {
    for (const ObjectId id : objects) out.emit(Released{id, site("ulp", "tear_down")});
  }

  void pass(Time time) { out.advance(out.now() + time); }
  void remove_device() { out.emit(DeviceFreed{device}); }

  Report finish(Time settling = 30s) {
    out.emit(CommandEnded{});
    pass(settling);
    out.emit(Settled{});
    out.emit(SessionEnded{});
    return analysis.report();
  }

  Analysis analysis;
  std::vector<Event> events;
  Emitter out{*this};
  DeviceId device = out.new_device();

 private:
  void accept(const Event& event) override {
    events.push_back(event);
    analysis.accept(event);
  }
};

// Returns a line such as "error leak 1 pd ulp" for each finding, and checks that its rule admits to that
// level.
inline std::vector<std::string> summary(const Report& report) {
  std::vector<std::string> lines;
  lines.reserve(report.findings.size());
  for (const Finding& f : report.findings) {
    EXPECT_THAT(std::string(f.rule->levels), testing::HasSubstr(std::string(to_string(f.severity))))
        << f.rule->id;
    lines.push_back(fmt::format("{} {} {} {} {}", to_string(f.severity), f.rule->id, f.count,
                                info(f.resource).id, f.owner));
  }
  return lines;
}

}  // namespace rdmasan
