#include "collect/kernel/probe_table.hpp"

#include <gmock/gmock.h>

#include "collect/kernel/bpf/records.h"
#include "watch.skel.h"

namespace rdmasan::kernel {
namespace {

TEST(ProbeTable, EachProgramHasExactlyOneRowAndEachRowItsPrograms) {
  const std::unique_ptr<watch_bpf, void (*)(watch_bpf*)> skeleton(watch_bpf__open(), watch_bpf__destroy);
  ASSERT_NE(skeleton, nullptr);
  std::vector<std::string> compiled;
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, skeleton->obj) compiled.emplace_back(bpf_program__name(program));

  const Plan everything = plan(probe_table(), {[](std::string_view) { return true; }}, true);
  std::vector<std::string> in_table;
  in_table.reserve(everything.programs.size());
  for (const PlannedProgram& planned : everything.programs) in_table.push_back(planned.name);
  EXPECT_THAT(in_table, testing::UnorderedElementsAreArray(compiled));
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
