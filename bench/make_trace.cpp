// make_trace FILE EVENTS LIVE: writes the trace of a generated kernel session, which is the same every time.
// Connections, each of a cm_id, a CQ, a QP and 125 MRs, come and go in random order. LIVE objects are alive
// at any time, and at the end.
#include <fmt/core.h>

#include <random>

#include "model/emitter.hpp"
#include "trace/writer.hpp"

namespace {

using namespace rdmasan;
using namespace std::chrono_literals;

constexpr std::size_t connection_size = 128;

class Session : EventSink {
 public:
  explicit Session(const char* path) : writer_(path) {
    out_.emit(SessionStarted{.kernel = "6.1.0"});
    out_.emit(DeviceDescribed{device_, out_.name("rxe0"), out_.name("rdma_rxe")});
    for (int site = 0; site < 12; ++site) {
      Stack stack{{.function = "ib_verb", .module = "ib_core"}};
      for (int depth = 0; depth < 12; ++depth)
        stack.push_back({.function = fmt::format("step_{}_{}", site, depth),
                         .module = site % 2 == 0 ? "host" : "target"});
      sites_.push_back(out_.stack(stack));
    }
    pd_ = make(Resource::pd, 0, {});
  }

  void run(std::uint64_t events, std::size_t live) {
    std::vector<ObjectId> connections;
    while (events_ < events) {
      connections.push_back(connect());
      if (connections.size() * connection_size <= live) continue;
      std::swap(connections[random_() % connections.size()], connections.back());
      release(connections.back());
      connections.pop_back();
    }
    out_.emit(SessionEnded{});
    writer_.flush();
  }

 private:
  void accept(const Event& event) override {
    writer_.accept(event);
    ++events_;
  }

  void wait() {
    const Time before = out_.now();
    out_.advance(before + Time(5 + random_() % 200));
    if (before / 500ms != out_.now() / 500ms) out_.emit(Tick{});
  }

  ObjectId make(Resource resource, std::size_t site, const Parents& parents) {
    wait();
    const ObjectId id = out_.new_object();
    out_.emit(Created{.object = id,
                      .resource = resource,
                      .traits = trait::listed,
                      .device = device_,
                      .stack = sites_[site],
                      .task = task_,
                      .number = static_cast<std::uint32_t>(id),
                      .parents = parents});
    return id;
  }

  ObjectId connect() {
    const std::size_t side = random_() % 2;
    const ObjectId cm_id = make(Resource::cm_id, side, {});
    const ObjectId cq = make(Resource::cq, 2 + side, {});
    make(Resource::qp, 4 + side, {pd_, cq, cm_id});
    out_.emit(CmStateChanged{cm_id, CmState::established});
    for (std::size_t i = 3; i < connection_size; ++i) make(Resource::mr, 6 + side, {pd_});
    return cm_id;
  }

  void release(ObjectId cm_id) {
    out_.emit(CmStateChanged{cm_id, CmState::disconnected});
    for (std::size_t i = connection_size; i-- > 0;) {
      wait();
      out_.emit(
          Released{ObjectId{static_cast<std::uint64_t>(cm_id) + i}, sites_[8 + std::min<std::size_t>(i, 3)]});
    }
  }

  trace::Writer writer_;
  std::uint64_t events_ = 0;
  Emitter out_{*this};
  DeviceId device_ = out_.new_device();
  NameId task_ = out_.name("kworker/0:1");
  std::vector<StackId> sites_;
  ObjectId pd_{};
  std::mt19937_64 random_{1};
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  Session(argv[1]).run(std::stoull(argv[2]), std::stoull(argv[3]));
}
