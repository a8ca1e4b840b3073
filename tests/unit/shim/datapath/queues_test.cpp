#include "shim/fake_device.hpp"

namespace rdmasan::shim {
namespace {

class Queues : public DeviceTest {
 protected:
  // The sends get the ids 0, 1 and so on.
  void post_many(ibv_qp* to, std::uint32_t count, unsigned flags = IBV_SEND_SIGNALED) {
    for (std::uint32_t i = 0; i < count; ++i) post(to, sge_in(mr), i, flags);
  }
  void move_to(ibv_qp_state state) {
    ibv_qp_attr attributes{.qp_state = state};
    call(Api::ibv_modify_qp_, qp, &attributes, IBV_QP_STATE);
  }
};

TEST_F(Queues, OneSignaledSendFreesTheSlotsBeforeIt) {
  for (int round = 0; round < 100; ++round) {
    post_many(qp, qp_depth - 1, 0);
    post(qp, sge_in(mr), 9);
    poll_one(qp, 9);
  }
  destroy(qp);
  EXPECT_TRUE(anomalies().empty());
  const CountsRecord counts = take<CountsRecord>().at(0);
  EXPECT_THAT(counts.sends, testing::ElementsAre(100 * qp_depth, 100, 0));
  EXPECT_EQ(counts.signaled, 100);
  EXPECT_TRUE(counts.is_exact);
}

TEST_F(Queues, OverrunOneSendPastTheirDepth) {
  post_many(qp, qp_depth);
  EXPECT_TRUE(anomalies().empty());
  post(qp, sge_in(mr));
  EXPECT_THAT(QueueLoad::of(only(Anomaly::sq_overrun).numbers), testing::FieldsAre(qp_depth + 1, qp_depth));
}

TEST_F(Queues, FillUpIfNothingIsSignaled) {
  post_many(qp, qp_depth + 1, 0);
  EXPECT_THAT(anomalies(), testing::ElementsAre(Anomaly::sq_full_of_unsignaled, Anomaly::sq_overrun));
}

TEST_F(Queues, TakeBackARefusedSendAndNoticeItsRetry) {
  post_many(qp, qp_depth);
  post_result = ENOMEM;
  EXPECT_EQ(post(qp, sge_in(mr)), ENOMEM);
  only(Anomaly::sq_refused);
  post_result = 0;
  poll_one(qp, 0);
  post(qp, sge_in(mr));
  only(Anomaly::sq_retry_worked);
}

TEST_F(Queues, AreNoLongerExactOnceTheirRingOverflows) {
  post_many(qp, 200);
  destroy(qp);
  only(Anomaly::sq_overrun);
  EXPECT_FALSE(take<CountsRecord>().at(0).is_exact);
}

TEST_F(Queues, OverrunASharedCqOnlyWithUncollectedSends) {
  ibv_cq* small = make_cq(3);
  ibv_qp *first = make_qp(small, 2), *second = make_qp(small, 2);
  post_many(first, 2);
  post_many(second, 1);
  poll_one(first, 0);
  post(second, sge_in(mr));
  EXPECT_TRUE(anomalies().empty());
  post(first, sge_in(mr));
  const AnomalyRecord record = only(Anomaly::cq_overrun);
  EXPECT_EQ(record.object, id_of(small));
  EXPECT_THAT(QueueLoad::of(record.numbers), testing::FieldsAre(4, 3));
}

TEST_F(Queues, ReportAnMrThatIsReleasedUnderUncollectedSends) {
  ibv_mr* collected = make_mr(pd);
  post(qp, sge_in(collected), 7);
  post_many(qp, 2);
  poll_one(qp, 7);
  destroy(collected);
  EXPECT_TRUE(anomalies().empty());
  destroy(mr);
  EXPECT_EQ(UncollectedSends::of(only(Anomaly::released_in_flight).numbers).count, 2);
}

TEST_F(Queues, AreSearchedAgainWhenTheyPostAfterARest) {
  for (int searches = 0; searches < 4; ++searches) {
    ibv_qp* other = make_qp(make_cq(qp_depth), qp_depth);
    ibv_mr* needed = make_mr(pd);
    // One call site posts both sends, so that the second takes the fast path.
    for (std::uint64_t id = 0; id < 2; ++id) {
      post(other, sge_in(needed), id);
      if (id == 0) poll_one(other, id);
      for (int i = 0; id == 0 && i < searches; ++i) destroy(make_mr(pd));
    }
    for (int i = 0; i < 3; ++i) destroy(make_mr(pd));
    EXPECT_TRUE(anomalies().empty());
    destroy(needed);
    only(Anomaly::released_in_flight);
    poll_one(other, 1);
  }
}

TEST_F(Queues, AreCheckedAgainOnceTheyAreDestroyed) {
  for (int i = 0; i < 3; ++i) {
    if (i == 2) destroy(qp);
    EXPECT_TRUE(take<MisusedRecord>().empty());
    post(qp, sge_in(mr), i, 0);
  }
  EXPECT_EQ(take<MisusedRecord>().at(0).misuse, Misuse::destroyed);
}

TEST_F(Queues, NeedNoMrInTheErrorState) {
  post_many(qp, 2);
  move_to(IBV_QPS_ERR);
  destroy(mr);
  poll_one(qp, 0, IBV_WC_WR_FLUSH_ERR);
  poll_one(qp, 1, IBV_WC_WR_FLUSH_ERR);
  destroy(qp);
  EXPECT_TRUE(anomalies().empty());
  EXPECT_THAT(take<CountsRecord>().at(0).sends, testing::ElementsAre(2, 0, 2));
}

TEST_F(Queues, LoseSendsAtADestroyAndNoticeALateCompletion) {
  post_many(qp, 2);
  destroy(qp);
  const AnomalyRecord lost = only(Anomaly::sends_lost);
  EXPECT_EQ(lost.other, id_of(cq));
  EXPECT_THAT(UncollectedSends::of(lost.numbers), testing::FieldsAre(2, false));
  poll_one(qp, 0);
  EXPECT_THAT(anomalies(), testing::ElementsAre(Anomaly::cq_lived_on, Anomaly::dead_qp_completed));
}

TEST_F(Queues, LoseSendsAtAResetUnlessTheyCompleteAfterAll) {
  post_many(qp, 1);
  move_to(IBV_QPS_RESET);
  EXPECT_THAT(UncollectedSends::of(only(Anomaly::sends_lost).numbers), testing::FieldsAre(1, true));
  poll_one(qp, 0);
  EXPECT_THAT(anomalies(), testing::ElementsAre(Anomaly::cq_lived_on, Anomaly::lost_send_collected));
}

TEST_F(Queues, DescribeTheSendThatFailedFirst) {
  post(qp, sge_in(mr, 0, 24), 5, 0, IBV_WR_RDMA_WRITE);
  poll_one(qp, 5, IBV_WC_REM_ACCESS_ERR);
  EXPECT_THAT(FailedRequest::of(only(Anomaly::first_error).numbers),
              testing::FieldsAre(IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE, 24));
}

TEST_F(Queues, TakeAFailureThatMatchesNoSendForAReceive) {
  poll_one(qp, 5, IBV_WC_LOC_LEN_ERR);
  EXPECT_FALSE(FailedRequest::of(only(Anomaly::first_error).numbers).opcode);
}

}  // namespace
}  // namespace rdmasan::shim
