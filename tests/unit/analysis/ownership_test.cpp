#include <gmock/gmock.h>

#include "model/rules.hpp"
#include "story.hpp"

namespace rdmasan {
namespace {

std::string owner_of_new(Story& story, Created event) {
  event.object = story.out.new_object();
  story.out.emit(event);
  const Ledger& ledger = story.analysis.ledger();
  return ledger.names().text(ledger.find(event.object)->owner);
}

TEST(Ownership, MrBelongsToItsCallerNotToThePdsOwner) {
  Story story;
  const ObjectId pd = story.make(Resource::pd, "library");
  EXPECT_EQ(
      owner_of_new(story, {.resource = Resource::mr, .stack = story.site("client", "f"), .parents = {pd}}),
      "client");
  EXPECT_EQ(
      owner_of_new(story, {.resource = Resource::mr, .stack = story.site("vmlinux", "f"), .parents = {pd}}),
      "library");
}

TEST(Ownership, DriverDoesNotOwnWhatTheCoreMakesWhileItRegisters) {
  Story story;
  const StackId stack = story.site("rdma_rxe", "rxe_register_device");
  const ObjectId pd = story.make(Resource::pd, "ib_core");
  EXPECT_EQ(
      owner_of_new(story,
                   {.resource = Resource::ah, .traits = trait::per_device, .stack = stack, .parents = {pd}}),
      "ib_core");
}

TEST(Fingerprint, SurvivesARebuildButNotAnotherSite) {
  const auto of = [](Stack stack) {
    return fingerprint_of({.rule = &leak_rule, .owner = "ulp", .stacks = {{.stack = std::move(stack)}}});
  };
  const std::string plain = of({{"ib_alloc", "ib_core"}, {"connect", "ulp", "a.c", 10, 0x40}});
  EXPECT_EQ(plain, of({{"__ib_alloc", "ib_core"},
                       {"setup", "ulp", "", 0, 0, true},
                       {"connect.isra.0", "ulp"},
                       {"work", "sunrpc"}}));
  EXPECT_NE(plain, of({{"ib_alloc", "ib_core"}, {"reconnect", "ulp"}}));
}

TEST(OwnerFrame, BuiltInCodeIsFoundPastTheCore) {
  EXPECT_EQ(owner_frame({{"__ib_alloc_pd", "vmlinux"}, {"nvme_rdma_cm_handler", "vmlinux"}}, "nvme_rdma"),
            1U);
  EXPECT_EQ(owner_frame({{"cma_ib_req_handler", "vmlinux"}, {"process_one_work", "vmlinux"}}, "nvmet_rdma"),
            std::nullopt);
}

}  // namespace
}  // namespace rdmasan
