#include "shim/datapath/heap_blocks.hpp"
#include "shim/datapath/pinned.hpp"
#include "shim/datapath/queues.hpp"
#include "shim/fake_device.hpp"

namespace rdmasan::shim {
namespace {

class Keys : public DeviceTest {
 protected:
  // Posts one request and collects it, so that the queue never fills.
  void use(ibv_sge sge, ibv_wr_opcode opcode = IBV_WR_SEND, unsigned flags = 0) {
    post(qp, sge, 0, flags | IBV_SEND_SIGNALED, opcode);
    poll_one(qp, 0);
  }
  void release(std::size_t from, std::size_t to, Health how) {
    mark_stale(word(memory.data()) + from, word(memory.data()) + to, how, session()->last_object, Api::free_);
  }

  // The first post biases the queue's lock, so that the posts of the tests begin on the fast path.
  Keys() { use(sge_in(mr)); }
};

TEST_F(Keys, AllowEveryByteOfAnMrAndNoMore) {
  use(sge_in(mr, 0, 256));
  use(sge_in(mr, 255, 1));
  EXPECT_TRUE(anomalies().empty());
  use(sge_in(mr, 250, 7));
  const AnomalyRecord record = only(Anomaly::out_of_range);
  EXPECT_EQ(record.object, id_of(qp));
  EXPECT_EQ(record.other, id_of(mr));
  EXPECT_THAT(SgeRange::of(record.numbers), testing::FieldsAre(250, 7, 256));
}

TEST_F(Keys, AnSgeBeforeItsMrHasANegativeOffsetAndIsReportedOnce) {
  use(sge_in(mr, -1));
  use(sge_in(mr, -2));
  EXPECT_EQ(SgeRange::of(only(Anomaly::out_of_range).numbers).offset, -1);
}

TEST_F(Keys, AnMrWithAnIovaIsAddressedByIt) {
  const ibv_mr* mapped =
      make<ibv_mr>(Api::ibv_reg_mr_iova2_, Api::ibv_dereg_mr_, pd, memory.data(), memory.size(), 0x1000, 0);
  use({0x1000, 256, mapped->lkey});
  use({0, 256, make_mr(pd, IBV_ACCESS_ZERO_BASED)->lkey});
  EXPECT_TRUE(anomalies().empty());
  use(sge_in(mapped));
  only(Anomaly::out_of_range);
}

TEST_F(Keys, AnUnknownKeyMattersOnlyIfTheDeviceWillReadIt) {
  use({0, 8, 0xbad0000}, IBV_WR_SEND, IBV_SEND_INLINE);
  use({0, 0, 0xbad0000});
  EXPECT_TRUE(anomalies().empty());
  use({0, 8, 0xbad0000});
  only(Anomaly::unknown_key);
}

TEST_F(Keys, AnUnknownKeyIsSparedOnceAnMrWasMadeUnseen) {
  has_unseen_keys = true;
  use({0, 8, 0xbad0000});
  EXPECT_TRUE(anomalies().empty());
}

TEST_F(Keys, ADeregisteredKeyNamesItsMr) {
  destroy(mr);
  use(sge_in(mr));
  EXPECT_EQ(only(Anomaly::dead_key).other_ended, take<EnteredRecord>().at(0).stack);
}

TEST_F(Keys, AKeyOfAnotherPdIsForeignUntilItsMrIsMoved) {
  ibv_mr* foreign = make_mr(make_pd());
  use(sge_in(foreign));
  only(Anomaly::foreign_key);
  call(Api::ibv_rereg_mr_, foreign, IBV_REREG_MR_CHANGE_PD, pd);
  post(make_qp(cq, 1), sge_in(foreign));
  EXPECT_TRUE(anomalies().empty());
}

TEST_F(Keys, AReadOnlyMrCanBeSentButNotReadInto) {
  const ibv_mr* read_only = make_mr(pd, 0);
  use(sge_in(read_only));
  use(sge_in(mr), IBV_WR_RDMA_READ);
  EXPECT_TRUE(anomalies().empty());
  use(sge_in(read_only), IBV_WR_RDMA_READ);
  only(Anomaly::no_access);
}

TEST_F(Keys, AReceiveNeedsAWritableMr) {
  ibv_sge sge = sge_in(make_mr(pd, 0));
  ibv_recv_wr request{.sg_list = &sge, .num_sge = 1}, *refused = nullptr;
  ibv_post_recv(qp, &request, &refused);
  only(Anomaly::no_access);
}

TEST_F(Keys, FreedMemoryIsStaleUnlessMallocHasHandedItOutAgain) {
  release(0, 256, Health::freed);
  revive(word(memory.data()), word(memory.data()) + 8);
  use(sge_in(mr));
  EXPECT_TRUE(anomalies().empty());
  release(0, 256, Health::freed);
  use(sge_in(mr));
  EXPECT_TRUE(StaleMemory::of(only(Anomaly::stale_memory).numbers).was_freed);
}

TEST_F(Keys, WhatMallocHasNotHandedOutAgainStaysStale) {
  release(0, 256, Health::freed);
  revive(word(memory.data()) + 64, word(memory.data()) + 128);
  use(sge_in(mr, 64, 64));
  EXPECT_TRUE(anomalies().empty());
  use(sge_in(mr, 128));
  only(Anomaly::stale_memory);
  post(make_qp(cq, 1), sge_in(mr, 56));
  only(Anomaly::stale_memory);
}

TEST_F(Keys, EachUnmappedPartIsStaleAndWhatLiesBetweenIsNot) {
  release(0, 64, Health::unmapped);
  release(128, 192, Health::unmapped);
  use(sge_in(mr, 64, 64));
  use(sge_in(mr, 192, 64));
  EXPECT_TRUE(anomalies().empty());
  use(sge_in(mr, 128));
  only(Anomaly::stale_memory);
}

TEST_F(Keys, AHookInASignalHandlerDoesNotWaitForItsOwnThread) {
  const RegionsGuard interrupted;
  EXPECT_FALSE(is_pinned(word(memory.data()), word(memory.data()) + 1));
}

TEST_F(Keys, FreeingABlockInsideAnMrIsHarmless) {
  release(0, 128, Health::freed);
  use(sge_in(mr));
  EXPECT_TRUE(anomalies().empty());
}

TEST_F(Keys, OnlyTheUnmappedPartIsStaleAndForGood) {
  release(128, 256, Health::unmapped);
  revive(word(memory.data()), word(memory.data()) + 256);
  use(sge_in(mr, 120, 8));
  EXPECT_TRUE(anomalies().empty());
  use(sge_in(mr, 121, 8));
  EXPECT_FALSE(StaleMemory::of(only(Anomaly::stale_memory).numbers).was_freed);
}

TEST_F(Keys, OnlyARangeThatLeavesTheBlockOfALongerMrIsWrong) {
  // This is a block of 104 bytes as glibc lays it out, which a sanitizer's malloc would not give.
  constexpr std::size_t size = 104;
  alignas(64) std::array<Word, 16> heap{0, size + sizeof(Word)};
  void* block = &heap[2];
  list_block(block);
  const ibv_mr* longer = make<ibv_mr>(Api::ibv_reg_mr_, Api::ibv_dereg_mr_, pd, block, 4096, 0);
  unlist_block(block);
  use(sge_in(longer, 0, size));
  use(sge_in(longer, size, 64));
  EXPECT_TRUE(anomalies().empty());
  use(sge_in(longer, 1, size));
  EXPECT_THAT(SgeRange::of(only(Anomaly::beyond_block).numbers), testing::FieldsAre(1, size, size));

  // The memory may belong to a larger block next.
  mark_stale(word(block), word(block) + size, Health::freed, session()->last_object, Api::free_);
  post(make_qp(cq, 1), sge_in(longer, 1, size));
  EXPECT_TRUE(anomalies().empty());
}

TEST_F(Keys, ARemoteKeyIsStaleOnlyInTheLostRangeAndUntilItsMrGoes) {
  ibv_mr* target = make_mr(pd, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  const auto write_at = [&, key = target->rkey](ibv_qp* through, std::size_t offset) {
    ibv_sge sge = sge_in(mr);
    ibv_send_wr request{.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE}, *refused = nullptr;
    request.wr.rdma = {word(memory.data()) + offset, key};
    ibv_post_send(through, &request, &refused);
  };
  release(128, 256, Health::unmapped);
  write_at(qp, 120);
  EXPECT_TRUE(anomalies().empty());
  write_at(qp, 121);
  EXPECT_EQ(only(Anomaly::stale_remote_key).other, id_of(target));
  destroy(target);
  write_at(make_qp(cq, 1), 121);
  EXPECT_TRUE(anomalies().empty());
}

TEST_F(Keys, AnMrThatIsNewerThanTheUnmapIsSpared) {
  mark_stale(word(memory.data()), word(memory.data()) + 256, Health::unmapped, id_of(mr) - 1, Api::free_);
  use(sge_in(mr));
  EXPECT_TRUE(anomalies().empty());
}

}  // namespace
}  // namespace rdmasan::shim
