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

struct SmallLog {
  std::string_view number;
  std::vector<std::string> findings;
  std::string_view words;  // one of the findings must say this
};

TEST_F(SharedLogs, SmallOnesGetTheirAnswers) {
  const std::vector<SmallLog> answers = {
      {"01",
       {"warning log-driver cq mlx5_core 1", "warning log-driver pd mlx5_core 1",
        "warning log-driver qp mlx5_core 1"},
       "timed out"},
      {"02",
       {"warning log-driver mr mlx5_core 1", "warning log-driver mr mlx5_ib 1",
        "warning log-driver qp mlx5_core 1", "note log-driver qp mlx5_ib 1"},
       "run out"},
      {"03",
       {"warning log-driver qp ko2iblnd 1", "warning log-driver qp ib_ipoib 1",
        "warning log-driver cq mlx4_core 1", "warning log-driver mr mlx4_core 1",
        "warning log-driver srq mlx4_core 1"},
       "still in use"},
      {"04", {"warning log-driver cq mlx5_core 1", "warning log-driver pd mlx5_core 1"}, "still in use"},
      {"05",
       {"warning log-verb pd UCX 1", "warning log-verb mr UCX 1", "warning log-verb cq UCX 1"},
       "locked memory"},
      {"06",
       {"warning log-verb mr NCCL 1", "warning log-verb qp - 1", "warning log-verb pd - 1"},
       "rdmasan run"},
      {"07", {"warning log-verb cq - 1 100", "warning log-verb qp - 1 200"}, "open_lane leaked"},
      {"08",
       {"warning log-driver device mlx5_core 2", "warning log-driver cq mlx5_core 1",
        "error log-warning cq demo_rdma 1"},
       "for demo_rdma, probably because the adapter had failed"},
      {"09", {"error log-warning srq demo_rdma 1"}, "shared receive queue"},
      {"10", {"error log-hung-task cm_id demo_rdma 1"}, "own event handler"},
      {"11", {"error log-hung-task qp demo_rdma 1", "error log-hung-task cm_id other_rdma 1"}, "draining"},
      {"12", {"error log-hung-task unknown ib_uverbs 1"}, "look for that oops"},
      {"13", {"error log-crash qp rdma_rxe 1"}, "where it was allocated"},
      {"14", {"error log-crash qp demo_rdma 1"}, "probably destroyed a queue pair twice"},
      {"15",
       {"error log-hung-task unknown demo_rdma 1", "error log-kmemleak other demo_rdma 1 16"},
       "block layer"},
      {"16", {"note log-warning other demo 1"}, "demo_recv"},
      {"17", {"note log-warning other demofs 1", "error log-warning cq demo_rdma 1"}, "demo_rdma_close"},
      {"18", {"error log-crash unknown nvidia_peermem 1"}, "NULL"},
      {"19", {"error log-hung-task unknown beegfs 1"}, "IBVSocket"},
  };
  std::map<std::string, fs::path> files;
  for (const auto& file : fs::directory_iterator(folder_ / "small-logs"))
    files[file.path().filename().string().substr(0, 2)] = file;
  for (const SmallLog& answer : answers) {
    const Report report = explained(read_file(files.at(std::string(answer.number))));
    EXPECT_THAT(brief(report), testing::UnorderedElementsAreArray(answer.findings)) << answer.number;
    EXPECT_THAT(report.findings, Contains(testing::ResultOf(words_of, HasSubstr(answer.words))))
        << answer.number;
  }
}

}  // namespace
}  // namespace rdmasan::explain
