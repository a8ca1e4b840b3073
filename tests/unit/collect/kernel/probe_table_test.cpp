#include "collect/kernel/probe_table.hpp"

#include <gmock/gmock.h>

#include "collect/kernel/bpf/records.h"
#include "collect/kernel/kmsg.hpp"
#include "watch.skel.h"

namespace rdmasan::kernel {
namespace {

TEST(ProbeTable, EachProgramHasExactlyOneRowAndEachRowItsPrograms) {
  const std::unique_ptr<watch_bpf, void (*)(watch_bpf*)> skeleton(watch_bpf__open(), watch_bpf__destroy);
  ASSERT_NE(skeleton, nullptr);
  std::vector<std::string> compiled;
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, skeleton->obj) compiled.emplace_back(bpf_program__name(program));

  // Any program that has a spare can have a middle one too.
  std::vector<Probe> table(probe_table().begin(), probe_table().end());
  for (Probe& probe : table)
    if (probe.skip == Skip::loses_event) probe.skip = Skip::loses_busy_event;
  const Plan everything = plan(table, {[](std::string_view) { return true; }, true, true}, true);
  std::vector<std::string> in_table{"read_queues",  "read_blocks",      "query_queue",
                                    "query_memory", "query_references", "kprobe_keep_arguments"};
  for (const PlannedProgram& planned : everything.programs) in_table.push_back(planned.name);
  EXPECT_THAT(in_table, testing::UnorderedElementsAreArray(compiled));
}

TEST(ProbeTable, NewApiInTheKernelIsNoticed) {
  EXPECT_THAT(unknown_api(probe_table(),
                          {"rdma_rw_ctx_init", "rdma_rw_ctx_init_bvec", "rdma_rw_ctx_init_folio",
                           "rdma_rw_ctx_post", "rdma_listen", "RDMA_RESTRACK_QP", "RDMA_RESTRACK_DMAH"}),
              testing::ElementsAre("RDMA_RESTRACK_DMAH", "rdma_rw_ctx_init_folio"));
}

TEST(TestMarkers, AreKnownByTheirSuitesOwnWords) {
  EXPECT_EQ(test_named_in("run blktests nvme/003 at 2026-01-02 03:04:05"), "nvme/003");
  EXPECT_EQ(test_named_in("run fstests generic/001 at 2026-01-02 03:04:05"), "generic/001");
  EXPECT_EQ(test_named_in("kselftest: Running tests in rds"), "rds");
  EXPECT_EQ(test_named_in("systemd[1]: about to run blktests nvme/003"), "");
}

TEST(ProbeTable, EachStandInIsARow) {
  std::set<std::string_view> names, stand_ins;
  for (const Probe& probe : probe_table()) {
    names.insert(probe.name);
    if (!probe.stand_in.empty()) stand_ins.insert(probe.stand_in);
  }
  EXPECT_THAT(stand_ins, testing::AllOf(testing::Not(testing::IsEmpty()), testing::IsSubsetOf(names)));
}

}  // namespace
}  // namespace rdmasan::kernel
