#include "shim/datapath/pinned.hpp"
#include "shim/datapath/queues.hpp"
#include "shim/fake_device.hpp"

namespace rdmasan::shim {
namespace {

class Receives : public DeviceTest {
 protected:
  void post_receive(std::vector<ibv_sge> sges, std::uint64_t wr_id = 0) {
    ibv_recv_wr request{.wr_id = wr_id, .sg_list = sges.data(), .num_sge = static_cast<int>(sges.size())};
    ibv_recv_wr* refused = nullptr;
    ibv_post_recv(qp, &request, &refused);
  }
  void complete(std::uint32_t bytes, ibv_wc_status status = IBV_WC_SUCCESS,
                ibv_wc_opcode opcode = IBV_WC_RECV, std::uint64_t wr_id = 0) {
    completions.push_back(
        {.wr_id = wr_id, .status = status, .opcode = opcode, .byte_len = bytes, .qp_num = qp->qp_num});
    ibv_wc completion{};
    EXPECT_EQ(ibv_poll_cq(cq, 1, &completion), 1);
  }
  void release(std::size_t from, std::size_t to, Health how) {
    mark_stale(start + from, start + to, how, session()->last_object, Api::free_);
  }

  const Word start = word(memory.data());
};

TEST_F(Receives, LoseTheirBlockEvenIfMallocHandsItOutAgain) {
  post_receive({sge_in(mr)});
  release(0, 256, Health::freed);
  revive(start, start + 256);
  EXPECT_TRUE(anomalies().empty());
  complete(8);
  EXPECT_TRUE(StaleMemory::of(only(Anomaly::stale_receive).numbers).was_freed);
}

TEST_F(Receives, KeepABlockThatReallocLeftInPlaceOrThatCameBackBeforeThePost) {
  post_receive({sge_in(mr)});
  release(0, 256, Health::freed);
  revive(start, start + 256, true);
  complete(8);
  release(0, 256, Health::freed);
  revive(start, start + 256);
  post_receive({sge_in(mr)});
  make_mr(pd);
  complete(8);
  EXPECT_TRUE(anomalies().empty());
}

TEST_F(Receives, LoseOnlyWhatTheMessageWasWrittenTo) {
  for (int i = 0; i < 4; ++i) post_receive({sge_in(mr, 0, 8), sge_in(mr, 128, 8)});
  release(128, 256, Health::unmapped);
  complete(8);
  complete(0);
  complete(16, IBV_WC_SUCCESS, IBV_WC_RECV_RDMA_WITH_IMM);
  EXPECT_TRUE(anomalies().empty());
  complete(9);
  only(Anomaly::stale_receive);
}

TEST_F(Receives, ThatAResetDroppedAreForgotten) {
  post_receive({sge_in(mr, 128)});
  ibv_qp_attr attributes{.qp_state = IBV_QPS_RESET};
  call(Api::ibv_modify_qp_, qp, &attributes, IBV_QP_STATE);
  post_receive({sge_in(mr, 0)});
  post_receive({sge_in(mr, 128)});
  release(128, 256, Health::unmapped);
  complete(8);
  EXPECT_TRUE(anomalies().empty());
  complete(8);
  only(Anomaly::stale_receive);
}

TEST_F(Receives, InAnyOrderAreJudgedOnlyIfTheirIdIsTheirOwn) {
  detail_of<Queue>(handles.find(word(qp)))->is_unordered = true;
  post_receive({sge_in(mr, 0)}, 1);
  post_receive({sge_in(mr, 128)}, 1);
  post_receive({sge_in(mr, 128)}, 2);
  release(128, 256, Health::unmapped);
  complete(8, IBV_WC_SUCCESS, IBV_WC_RECV, 1);
  EXPECT_TRUE(anomalies().empty());
  complete(8, IBV_WC_SUCCESS, IBV_WC_RECV, 2);
  only(Anomaly::stale_receive);
}

TEST_F(Receives, BlameADeregisteredMrOnlyIfTheyFail) {
  for (int i = 0; i < 3; ++i) post_receive({sge_in(mr)});
  destroy(mr);
  complete(8);
  EXPECT_TRUE(anomalies().empty());
  complete(0, IBV_WC_LOC_PROT_ERR);
  EXPECT_THAT(anomalies(), testing::ElementsAre(Anomaly::released_under_receive, Anomaly::first_error));
}

TEST_F(Receives, MayBeFlushedAfterTheirMemoryAndTheirMrAreGone) {
  post_receive({sge_in(mr)});
  release(0, 256, Health::freed);
  destroy(mr);
  complete(0, IBV_WC_WR_FLUSH_ERR);
  EXPECT_TRUE(anomalies().empty());
}

}  // namespace
}  // namespace rdmasan::shim
