#include "shim/fake_device.hpp"

namespace rdmasan::shim {
namespace {

using Create = DeviceTest;

TEST_F(Create, RecordsAQpWithItsNumberContextAndEachParentOnce) {
  const CreatedRecord record = take<CreatedRecord>().back();
  EXPECT_EQ(record.head.resource, Resource::qp);
  EXPECT_EQ(record.number, qp->qp_num);
  EXPECT_EQ(record.context, id_of(context));
  EXPECT_THAT(record.parents, testing::ElementsAre(id_of(pd), id_of(cq), 0, 0, 0, 0));
}

TEST_F(Create, CountsOnlyPinnedHostMemory) {
  make_mr(pd);
  EXPECT_EQ(take<CreatedRecord>().back().bytes, memory.size());
  make_mr(pd, IBV_ACCESS_ON_DEMAND);
  EXPECT_EQ(take<CreatedRecord>().back().bytes, 0);
  make<ibv_mr>(Api::ibv_reg_dmabuf_mr_, Api::ibv_dereg_mr_, pd, 0, 4096);
  EXPECT_EQ(take<CreatedRecord>().back().bytes, 0);
}

TEST_F(Create, RecordsAFailureAndKeepsItsErrno) {
  EXPECT_TRUE(take<CreateFailedRecord>().empty());
  const Word result = call(Api::ibv_create_cq_, context, 0);
  EXPECT_EQ(errno, EINVAL);
  EXPECT_EQ(result, 0);
  EXPECT_EQ(take<CreateFailedRecord>().at(0).error, EINVAL);
}

TEST_F(Create, ReportsADestroyedCqAmongTheAttributesOfAQp) {
  ibv_cq* gone = make_cq(1);
  destroy(gone);
  make_qp(gone, 1);
  EXPECT_EQ(take<MisusedRecord>().at(0).object, id_of(gone));
}

TEST(CreateArguments, FindTheAddressAndAccessOfEachKindOfRegistration) {
  const auto decoded = [](Api api) {
    const Registration mr = decode_create(api, {1, 2, 3, 4, 5, 6}).mr.value();
    return std::array{mr.iova, mr.access, mr.host_memory.value_or(0)};
  };
  EXPECT_THAT(decoded(Api::ibv_reg_mr_), testing::ElementsAre(2, 4, 2));
  EXPECT_THAT(decoded(Api::ibv_reg_mr_iova_), testing::ElementsAre(4, 5, 2));
  EXPECT_THAT(decoded(Api::ibv_reg_dmabuf_mr_), testing::ElementsAre(4, 6, 0));
  EXPECT_THAT(decoded(Api::ibv_reg_dm_mr_), testing::ElementsAre(0, 5, 0));
  EXPECT_FALSE(decode_create(Api::ibv_import_mr_, {1, 2, 3, 4, 5, 6}).mr);
}

}  // namespace
}  // namespace rdmasan::shim
