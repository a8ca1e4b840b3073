// Logs and threads that people posted. They are not ours to keep, so they live beside the source folder.
#include <gmock/gmock.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "logs.hpp"

namespace rdmasan::explain {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class SharedLogs : public testing::Test {
 protected:
  void SetUp() override {
    if (const char* folder = std::getenv("RDMASAN_SHARED")) folder_ = folder;
    if (!fs::exists(folder_ / "logs")) GTEST_SKIP() << folder_ << " is absent; RDMASAN_SHARED names another";
  }

  Report thread(std::string_view name) const { return explained(read_file(folder_ / "threads" / name)); }

  fs::path folder_ = fs::path(RDMASAN_SOURCE_DIR) / "../shared";
};

TEST_F(SharedLogs, Threads) {
  const Report repost = thread("1-isert-repost.txt");
  ASSERT_THAT(brief(repost), ElementsAre("error log-kmemleak rw_ctx ib_isert 1 64"));
  EXPECT_THAT(repost.findings[0].explanation, Contains(HasSubstr("queue-full retry")));

  const Report buffers = thread("2-rdmavt-cq-memory.txt");
  ASSERT_THAT(brief(buffers), ElementsAre("error log-kmemleak cq rdmavt 2 49152"));
  EXPECT_THAT(buffers.findings[0].message, HasSubstr("made for nvme_rdma"));

  const Report removal = thread("4-rpcrdma-pd.txt");
  ASSERT_THAT(brief(removal), ElementsAre("error log-restrack unknown - 1"));
  EXPECT_THAT(removal.findings[0].message, HasSubstr("removing qedr"));
  EXPECT_THAT(removal.findings[0].hint, HasSubstr("look at rpcrdma"));

  EXPECT_EQ(thread("3-nvmet-reset-storm.txt").verdict(), Verdict::not_observed);
  EXPECT_EQ(thread("5-rds-ring-drain.txt").verdict(), Verdict::not_observed);
}

TEST_F(SharedLogs, MatchTheirLabels) {
  const auto labels = nlohmann::json::parse(read_file(folder_ / "logs/labels.json"));
  for (const auto& [name, entry] : labels.items()) {
    std::vector<std::string> expected;
    for (const auto& label : entry["reports"]) {
      const std::string kind = label["kind"];
      const bool has_bytes = label.contains("bytes") && !label["bytes"].is_null();
      expected.push_back(
          fmt::format("{} log-{} {} {} {}{}",
                      !label["rdma"].get<bool>() ? "note"
                      : kind == "oom"            ? "warning"
                                                 : "error",
                      kind, label["resource"].get<std::string>(),
                      label["owner_module"].is_null() ? "-" : label["owner_module"].get<std::string>(),
                      label["count"].dump(), has_bytes ? " " + label["bytes"].dump() : ""));
    }
    EXPECT_THAT(brief(explained(read_file(folder_ / "logs" / name))),
                testing::UnorderedElementsAreArray(expected))
        << name;
  }
}

}  // namespace
}  // namespace rdmasan::explain
