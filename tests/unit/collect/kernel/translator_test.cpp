#include "collect/kernel/translator.hpp"

#include <gmock/gmock.h>

#include <cstring>

#include "story.hpp"

namespace rdmasan::kernel {
namespace {

constexpr __u64 device_address = 0xd000;

constexpr __u8 kind(Resource resource) { return static_cast<__u8>(resource); }

// These tests cover the races and the hardware that the lab cannot produce at will.
struct Translation : testing::Test {
  Translation() {
    registry.adopt({7, "mlx5_0"}, {{Resource::pd, {{.number = 40, .module = "ulp"}}}});
    device_record device{.head = {.device = device_address, .value = 7, .type = RECORD_DEVICE}};
    std::strcpy(device.name, "mlx5_0");
    translator.translate(device.head);
  }

  void create(object_ref subject, object_ref parent = {}) {
    const created_record created{
        .head = {.device = device_address, .subject = subject, .type = RECORD_CREATED}, .parents = {parent}};
    translator.translate(created.head);
  }
  void send(record_type type, object_ref subject, __s64 value = 0, scope_kind scope = SCOPE_DESTROY) {
    translator.translate({.device = device_address,
                          .value = value,
                          .subject = subject,
                          .thread = 9,
                          .type = static_cast<__u8>(type),
                          .scope = static_cast<__u8>(scope)});
  }
  const Ledger& ledger() const { return story.analysis.ledger(); }
  std::vector<ObjectId> alive() const {
    std::vector<ObjectId> ids;
    for (const auto& [id, object] : ledger().objects()) ids.push_back(id);
    std::sort(ids.begin(), ids.end());
    return ids;
  }

  const object_ref preexisting_pd{0x100, 40, kind(Resource::pd), 1};
  const object_ref cq{0x200, 1, kind(Resource::cq), 1};
  Story story;
  KernelSymbols symbols{"none", {}};
  Registry registry{story.out};
  Translator translator{story.out, registry, symbols};
};

using testing::ElementsAre;

TEST_F(Translation, BuiltInDriverIsKnownByItsOps) {
  device_record device{.head = {.device = device_address, .value = 7, .type = RECORD_DEVICE}};
  std::strcpy(device.ops[0], "mlx5_ib_post_send_nodrain+0x0/0x10");
  translator.translate(device.head);
  EXPECT_TRUE(ledger().is_driver_of("mlx5_ib", {"mlx5_0"}));
}

TEST_F(Translation, AddressReusedBeforeTheDestroyReturnsIsAnotherObject) {
  create(cq);
  send(RECORD_ENTERED, cq);
  create(cq);
  send(RECORD_RETURNED, {});
  EXPECT_THAT(alive(), ElementsAre(ObjectId{1}, ObjectId{3}));
}

TEST_F(Translation, RefusedObjectCanBeDestroyedLater) {
  send(RECORD_ENTERED, preexisting_pd);
  send(RECORD_RETURNED, {}, -EIO);
  EXPECT_EQ(ledger().refusals().at(ObjectId{1}).error, EIO);
  send(RECORD_ENTERED, preexisting_pd);
  send(RECORD_RETURNED, {});
  EXPECT_THAT(alive(), testing::IsEmpty());
}

TEST_F(Translation, FreeCqThatFreesNothingIsARefusal) {
  create(cq);
  send(RECORD_ENTERED, cq, 0, SCOPE_FREE_CQ);
  send(RECORD_RETURNED, {}, 0, SCOPE_FREE_CQ);
  EXPECT_TRUE(ledger().refusals().contains(ObjectId{2}));
}

TEST_F(Translation, BirthThatNetlinkSawTooCountsOnce) {
  create(preexisting_pd);
  EXPECT_THAT(alive(), ElementsAre(ObjectId{1}));
}

TEST_F(Translation, WqFindsItsOlderParentAndUnknownDestroysPass) {
  create({0x300, 0, kind(Resource::wq), 0}, preexisting_pd);
  send(RECORD_ENTERED, {0x400, 0, kind(Resource::xrcd), 0});
  send(RECORD_RETURNED, {});
  EXPECT_EQ(ledger().parent(*ledger().find(ObjectId{2}), Resource::pd)->id, ObjectId{1});
  EXPECT_EQ(ledger().observed().destroyed, 0U);
}

TEST_F(Translation, OnlyCallsThatLastAreEmitted) {
  send(RECORD_ENTERED, preexisting_pd);
  EXPECT_TRUE(ledger().open_calls().empty());
  translator.announce_open_calls();
  EXPECT_EQ(ledger().open_calls().at(9).at(0).object, ObjectId{1});
  send(RECORD_RETURNED, {});
  EXPECT_TRUE(ledger().open_calls().empty());
}

TEST_F(Translation, OnlyADeadObjectOfTheSameKindIsDestroyedTwice) {
  const auto misuses = [&] {
    return std::ranges::count_if(story.events,
                                 [](auto& e) { return std::holds_alternative<HandleMisused>(e.what); });
  };
  const auto destroy = [&](Resource resource) {
    send(RECORD_ENTERED, {cq.address, 0, kind(resource), 0});
    send(RECORD_RETURNED, {});
  };
  for (int i = 0; i < 2; ++i) {
    create(cq);
    destroy(Resource::cq);
  }
  destroy(Resource::mr);
  EXPECT_EQ(misuses(), 0);
  destroy(Resource::cq);
  EXPECT_EQ(misuses(), 1);
}

TEST_F(Translation, PutDropsItsModulesReferenceAndTheKernelsCountDropsTheRest) {
  for (const __s64 number : {2, 3}) {
    const module_record module{.head = {.value = number, .type = RECORD_MODULE_LOADED}, .name = "ulp"};
    translator.translate(module.head);
  }
  const object_ref gid{0x500, 0, kind(Resource::gid), 0};
  for (const __s64 number : {2, 3, 3}) send(RECORD_REFERENCE_TAKEN, gid, number);
  send(RECORD_REFERENCE_PUT, gid, 2);
  EXPECT_THAT(alive(), ElementsAre(ObjectId{1}, ObjectId{3}, ObjectId{4}));
  translator.references().correct([](std::uint64_t, std::uint64_t) { return 1; });
  EXPECT_THAT(alive(), ElementsAre(ObjectId{1}, ObjectId{3}));
}

TEST(PoolShares, PutMeansTheShareWhoseQpJustWent) {
  PoolShares shares;
  const PoolShares::Claim claim{ObjectId{1}, 64, 5, NameId{1}};
  for (const std::uint64_t share : {10, 20, 30}) {
    shares.taken(ObjectId{share}, claim);
    EXPECT_EQ(shares.attach(ObjectId{share + 1}, claim.cq, claim.thread), ObjectId{share});
  }
  shares.qp_destroyed(ObjectId{11}, 5);  // its share leaks
  shares.qp_destroyed(ObjectId{21}, 5);
  EXPECT_EQ(shares.returned(claim), ObjectId{20});
  EXPECT_EQ(shares.returned({claim.cq, 32, 5, claim.module}), ObjectId::none);
}

TEST(KernelFrames, TracingLeavesNoTrace) {
  std::vector<std::string> names;
  for (const KernelFrame& frame :
       without_tracing({"bpf_prog_1f_births+0x2a/0x90", "0xffffffffc0001234",
                        "rdma_restrack_add+0x5/0x130 [ib_core]", "rdma_create_qp+0x8e/0x120 [rdma_cm]",
                        "bpf_trampoline_644+0x4b/0x1000", "rdma_create_qp+0x5/0x120 [rdma_cm]",
                        "walk+0x10/0x20 [ulp]", "walk+0x18/0x20 [ulp]", "kthread+0xd7/0x100"})) {
    names.push_back(fmt::format("{}+{:x} {}", frame.function, frame.offset, frame.module));
  }
  EXPECT_THAT(names,
              ElementsAre("rdma_create_qp+8e rdma_cm", "walk+10 ulp", "walk+18 ulp", "kthread+d7 vmlinux"));
}

}  // namespace
}  // namespace rdmasan::kernel
