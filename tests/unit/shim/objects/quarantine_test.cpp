#include "shim/objects/quarantine.hpp"

#include "shim/fake_device.hpp"

namespace rdmasan::shim {
namespace {

TEST(Quarantine, TakesOnlyTheBlockThatHoldsTheObjectAndOnlyOnce) {
  std::vector<char> block(128), other(128);
  EXPECT_FALSE(Quarantine::takes(block.data()));
  const Quarantine quarantine(word(&block[64]));
  EXPECT_FALSE(Quarantine::takes(other.data()));
  EXPECT_EQ(quarantine.block(), nullptr);
  EXPECT_TRUE(Quarantine::takes(block.data()));
  EXPECT_FALSE(Quarantine::takes(block.data()));
  EXPECT_EQ(quarantine.block(), block.data());
}

TEST(Quarantine, ResumesAfterANestedDestroy) {
  std::vector<char> outer_block(16), inner_block(16);
  const Quarantine outer(word(outer_block.data()));
  {
    const Quarantine inner(word(inner_block.data()));
    EXPECT_TRUE(Quarantine::takes(inner_block.data()));
  }
  EXPECT_EQ(outer.block(), nullptr);
  EXPECT_TRUE(Quarantine::takes(outer_block.data()));
}

using Quarantined = DeviceTest;

TEST_F(Quarantined, UseIsReportedOnceWithBothStacks) {
  const Handle& handle = *handles.find(word(qp));
  post(qp, sge_in(mr));
  EXPECT_TRUE(take<MisusedRecord>().empty());
  destroy(qp);
  post(qp, sge_in(mr));
  post(qp, sge_in(mr));
  const std::vector<MisusedRecord> misuses = take<MisusedRecord>();
  ASSERT_EQ(misuses.size(), 1);
  EXPECT_EQ(misuses[0].misuse, Misuse::destroyed);
  EXPECT_EQ(misuses[0].object, handle.id);
  EXPECT_EQ(misuses[0].created_stack, take<CreatedRecord>().back().stack);
  EXPECT_EQ(misuses[0].destroyed_stack, take<EnteredRecord>().at(0).stack);
}

TEST_F(Quarantined, SecondDestroyLeavesTheMemoryIntact) {
  destroy(mr);
  call(Api::ibv_dereg_mr_, mr);
  EXPECT_EQ(take<MisusedRecord>().at(0).misuse, Misuse::destroyed);
  EXPECT_EQ(mr->context, context);
}

TEST_F(Quarantined, ObjectIsForgottenWhenTheQuarantineIsFull) {
  const Word address = word(mr);
  destroy(mr);
  for (std::size_t i = 1; i < quarantine_size; ++i) destroy(make_pd());
  ASSERT_NE(find_handle(address, Resource::mr), nullptr);
  destroy(make_pd());
  EXPECT_EQ(find_handle(address, Resource::mr), nullptr);
}

TEST_F(Quarantined, NotAfterARefusedDestroy) {
  destroy_result = EBUSY;
  EXPECT_EQ(destroy(pd), EBUSY);
  EXPECT_EQ(take<ReturnedRecord>().at(0).error, EBUSY);
  make_mr(pd);
  EXPECT_TRUE(take<MisusedRecord>().empty());
}

}  // namespace
}  // namespace rdmasan::shim
