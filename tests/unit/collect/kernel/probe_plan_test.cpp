#include <gmock/gmock.h>

#include "base/failure.hpp"
#include "collect/kernel/probe_table.hpp"

namespace rdmasan::kernel {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

KernelFeatures kernel_without(const std::set<std::string_view>& absent, bool has_modules = true) {
  return {[absent](std::string_view function) { return !absent.contains(function); }, has_modules};
}

Probe row(std::string_view name, std::vector<Hook> hooks, Need need = Need::required,
          Phase phase = Phase::early, Group group = Group::objects) {
  return {name, std::move(hooks), group, phase, need, Skip::loses_event};
}

std::vector<std::string> names_in(const Plan& planned) {
  std::vector<std::string> names;
  names.reserve(planned.programs.size());
  for (const PlannedProgram& program : planned.programs) names.push_back(program.name);
  return names;
}

TEST(ProbePlan, AbsentOptionalProbeIsLeftOutAndReported) {
  const std::vector table{row("a", {Hook::fentry, Hook::fexit}, Need::optional), row("b", {Hook::fexit})};
  const Plan planned = plan(table, kernel_without({"a"}), true);
  EXPECT_THAT(names_in(planned), ElementsAre("fexit_b"));
  EXPECT_THAT(planned.missing, ElementsAre("a"));
}

TEST(ProbePlan, KprobesStandInOnlyForTheModulesAndHaveNoSpares) {
  const std::vector table{row("destroy", {Hook::fentry, Hook::fexit}), row("vfree", {Hook::fentry})};
  KernelFeatures kernel = kernel_without({});
  kernel.is_preemptible = true;
  kernel.kprobed_module = [](std::string_view function) { return function == "destroy" ? "ib_core" : ""; };
  const Plan planned = plan(table, kernel, true);
  EXPECT_THAT(names_in(planned), ElementsAre("kprobe_keep_arguments", "fexit_destroy", "fentry_destroy",
                                             "spare_fentry_vfree", "fentry_vfree"));
  for (const PlannedProgram& program : planned.programs)
    EXPECT_EQ(program.kprobed_module, program.target == "destroy" ? "ib_core" : "") << program.name;
}

TEST(ProbePlan, ATracepointThatWasCompiledOutIsReported) {
  const std::vector table{row("a", {Hook::raw_tp}, Need::optional), row("b", {Hook::raw_tp}, Need::optional)};
  const Plan planned = plan(table, kernel_without({"__traceiter_a", "b"}), true);
  EXPECT_THAT(names_in(planned), ElementsAre("raw_tp_b"));
  EXPECT_THAT(planned.missing, ElementsAre("a"));
}

TEST(ProbePlan, ApiThatTheKernelDoesNotHaveIsNotMissed) {
  const std::vector table{row("a", {Hook::kprobe}, Need::if_exists),
                          row("b", {Hook::fentry}, Need::if_exists)};
  const Plan planned = plan(table, kernel_without({"a", "b"}), true);
  EXPECT_THAT(planned.programs, IsEmpty());
  EXPECT_THAT(planned.missing, IsEmpty());
}

TEST(ProbePlan, AGroupIsLeftOutWholeIfItLacksAProbeThatItNeeds) {
  const std::vector table{row("put", {Hook::fexit}, Need::for_group, Phase::early, Group::references),
                          row("get", {Hook::fexit}, Need::optional, Phase::early, Group::references),
                          row("other", {Hook::fexit})};
  const Plan planned = plan(table, kernel_without({"put"}), true);
  EXPECT_THAT(names_in(planned), ElementsAre("fexit_other"));
  EXPECT_THAT(planned.missing, ElementsAre("put"));
}

TEST(ProbePlan, OnAPreemptibleKernelASpareIsAttachedBeforeItsProgram) {
  const std::vector table{row("a", {Hook::fentry, Hook::fexit}), row("b", {Hook::raw_tp})};
  KernelFeatures kernel = kernel_without({});
  kernel.is_preemptible = true;
  EXPECT_THAT(names_in(plan(table, kernel, true)),
              ElementsAre("spare_fexit_a", "fexit_a", "spare_fentry_a", "fentry_a", "raw_tp_b"));
}

TEST(ProbePlan, ABusyFunctionHasTwoSparesAndItsSkipsStillCountAsLostEvents) {
  std::vector table{row("a", {Hook::fentry})};
  table[0].skip = Skip::loses_busy_event;
  KernelFeatures kernel = kernel_without({});
  EXPECT_THAT(names_in(plan(table, kernel, true)), ElementsAre("fentry_a"));
  kernel.is_preemptible = true;
  const Plan planned = plan(table, kernel, true);
  EXPECT_THAT(names_in(planned), ElementsAre("spare_fentry_a", "middle_fentry_a", "fentry_a"));
  EXPECT_EQ(planned.programs.back().skip, Skip::loses_event);
}

TEST(ProbePlan, TheTracepointOfAFreeHasASpareOnAnyKernelAndIsAttachedBeforeIt) {
  std::vector table{row("a", {Hook::raw_tp})};
  table[0].skip = Skip::loses_free;
  KernelFeatures kernel = kernel_without({});
  EXPECT_THAT(names_in(plan(table, kernel, true)), ElementsAre("raw_tp_a", "spare_raw_tp_a"));
  kernel.is_preemptible = true;
  EXPECT_THAT(names_in(plan(table, kernel, true)),
              ElementsAre("raw_tp_a", "middle_raw_tp_a", "spare_raw_tp_a"));
}

TEST(ProbePlan, AbsentRequiredProbeIsAFailure) {
  const std::vector table{row("ib_gone", {Hook::fentry})};
  EXPECT_THAT([&] { plan(table, kernel_without({"ib_gone"}), true); },
              testing::ThrowsMessage<Failure>(testing::HasSubstr("this kernel has no ib_gone")));
}

TEST(ProbePlan, AbsentAlternativeIsReportedOnlyIfItsStandInIsNotAttached) {
  std::vector table{row("recent", {Hook::fentry}, Need::optional),
                    row("old", {Hook::fentry}, Need::optional)};
  table[0].stand_in = "old";
  EXPECT_THAT(names_in(plan(table, kernel_without({}), true)), ElementsAre("fentry_recent", "fentry_old"));
  EXPECT_THAT(plan(table, kernel_without({"recent"}), true).missing, IsEmpty());
  EXPECT_THAT(plan(table, kernel_without({"recent", "old"}), true).missing, ElementsAre("old", "recent"));
  table[1].group = Group::memory;
  EXPECT_THAT(plan(table, kernel_without({"recent"}), false).missing, ElementsAre("recent"));
}

TEST(ProbePlan, RenamedFunctionIsProbedByTheNameThatTheKernelHas) {
  std::vector table{row("vmalloc", {Hook::kprobe})};
  table[0].targets = {"recent", "old"};
  EXPECT_EQ(plan(table, kernel_without({}), true).programs.at(0).target, "recent");
  EXPECT_EQ(plan(table, kernel_without({"recent"}), true).programs.at(0).target, "old");
}

TEST(ProbePlan, KprobesAndTracepointsNeedNoBtf) {
  const std::vector table{row("a", {Hook::kprobe, Hook::kretprobe}), row("b", {Hook::raw_tp})};
  EXPECT_THAT(names_in(plan(table, kernel_without({"a", "b"}), true)),
              ElementsAre("kprobe_a", "kretprobe_a", "raw_tp_b"));
}

TEST(ProbePlan, EndsAreAttachedBeforeBeginningsAndReturnsBeforeEntries) {
  const std::vector table{row("allocate", {Hook::fentry}, Need::required, Phase::late),
                          row("create", {Hook::fexit}, Need::required, Phase::late),
                          row("free", {Hook::raw_tp}), row("destroy", {Hook::fentry, Hook::fexit}),
                          row("drain", {Hook::fentry, Hook::fexit})};
  EXPECT_THAT(names_in(plan(table, kernel_without({}), true)),
              ElementsAre("fexit_destroy", "fexit_drain", "raw_tp_free", "fentry_destroy", "fentry_drain",
                          "fexit_create", "fentry_allocate"));
}

TEST(ProbePlan, LifecycleChecksNeitherNeedNorProbeIoAndTheAllocator) {
  const Plan planned = plan(probe_table(), kernel_without({"vfree", "_ib_modify_qp"}), false);
  EXPECT_THAT(planned.missing, IsEmpty());
  EXPECT_THAT(names_in(planned), testing::IsSupersetOf({"fexit_rdma_restrack_add", "fentry_ib_drain_qp"}));
  EXPECT_THAT(names_in(planned), testing::Each(testing::Not(testing::ContainsRegex(
                                     "kprobe|kretprobe|kmalloc|kfree|vfree|rw_ctx|softirq"))));
}

TEST(ProbePlan, UnloadProbeIsMissedOnlyOnAKernelWithModules) {
  const auto has_function = [](std::string_view function) { return !function.ends_with("delete_module"); };
  EXPECT_THAT(plan(probe_table(), {has_function, true}, true).missing,
              ElementsAre(testing::EndsWith("sys_delete_module")));
  const Plan planned = plan(probe_table(), {has_function, false}, true);
  EXPECT_THAT(planned.missing, IsEmpty());
  EXPECT_THAT(names_in(planned), testing::Each(testing::Not(testing::HasSubstr("module"))));
}

}  // namespace
}  // namespace rdmasan::kernel
