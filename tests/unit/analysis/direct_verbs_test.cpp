#include <gmock/gmock.h>

#include "story.hpp"

namespace rdmasan {
namespace {

struct DirectVerbs : testing::Test {
  DirectVerbs() { story.out.emit(ProcessStarted{process, story.out.name("app (pid 7)")}); }

  StackId call(const std::string& verb) { return story.out.stack({{verb, "libmlx5.so.1"}, {"main", "app"}}); }
  ObjectId make(const std::string& verb, Created made) {
    made.object = story.out.new_object();
    made.stack = call(verb);
    made.process = process;
    story.out.emit(made);
    return made.object;
  }
  Finding first_finding() {
    story.out.emit(ProcessEnded{process, ProcessEnd::exited});
    return story.finish().findings.at(0);
  }

  Story story{Space::user};
  ProcessId process{1};
};

TEST_F(DirectVerbs, TheHintForADevxQpNamesItsOwnDestroy) {
  make("mlx5dv_devx_obj_create", {.resource = Resource::qp, .is_devx = true});
  EXPECT_THAT(first_finding().hint, testing::StartsWith("call mlx5dv_devx_obj_destroy "));
}

TEST_F(DirectVerbs, ADevxQpIsNotAmongThoseThatNetlinkLists) {
  const ObjectId qp = make("mlx5dv_devx_obj_create", {.resource = Resource::qp, .is_devx = true});
  make("mlx5dv_create_qp", {.resource = Resource::qp});
  const Tally& unlisted = story.analysis.ledger().process(process)->live_devx;
  EXPECT_EQ(unlisted[static_cast<std::size_t>(Resource::qp)], 1);
  story.release({qp});
  EXPECT_EQ(unlisted, Tally{});
}

TEST_F(DirectVerbs, AUmemIsPinned) {
  make("mlx5dv_devx_umem_reg", {.resource = Resource::umem, .bytes = 1 << 30});
  EXPECT_THAT(first_finding().message, testing::ContainsRegex(R"(1 DEVX umem \(1.* GiB pinned\))"));
}

TEST_F(DirectVerbs, ADmaBufHasItsSizeButIsNotPinned) {
  make("mlx5dv_reg_dmabuf_mr", {.resource = Resource::mr, .unpinned_bytes = 1 << 30});
  const Finding leak = first_finding();
  EXPECT_EQ(leak.bytes, 1 << 30);
  EXPECT_THAT(leak.message, testing::EndsWith(" GiB)"));
}

TEST_F(DirectVerbs, ADmaBufDoesNotCountTowardsTheLimitOnLockedMemory) {
  const ObjectId mr = make("mlx5dv_reg_dmabuf_mr", {.resource = Resource::mr, .unpinned_bytes = 1 << 30});
  story.out.emit(CreateFailed{.process = process,
                              .resource = Resource::cq,
                              .error = ENOMEM,
                              .stack = call("ibv_create_cq"),
                              .memlock_limit = 1 << 20});
  story.release({mr});
  EXPECT_THAT(first_finding().details,
              testing::Contains(testing::Pair("bytes_pinned", Detail(std::int64_t{0}))));
}

}  // namespace
}  // namespace rdmasan
