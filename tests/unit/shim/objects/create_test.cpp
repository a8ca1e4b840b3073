#include <sys/mman.h>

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

TEST_F(Create, CallsOnlyHostMemoryPinned) {
  const auto last = [&] {
    const CreatedRecord record = take<CreatedRecord>().back();
    return std::pair(record.bytes, record.is_pinned);
  };
  using testing::Pair;
  make_mr(pd);
  EXPECT_THAT(last(), Pair(memory.size(), true));
  make_mr(pd, IBV_ACCESS_ON_DEMAND);
  EXPECT_THAT(last(), Pair(0, false));
  make<ibv_mr>(Api::ibv_reg_dmabuf_mr_, Api::ibv_dereg_mr_, pd, 0, 4096);
  EXPECT_THAT(last(), Pair(4096, false));

  // CUDA reserves the addresses of GPU memory with a mapping that the CPU cannot read.
  void* on_gpu = ::mmap(nullptr, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  make<ibv_mr>(Api::ibv_reg_mr_, Api::ibv_dereg_mr_, pd, on_gpu, 8192);
  EXPECT_THAT(last(), Pair(8192, false));
  ::munmap(on_gpu, 8192);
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
  EXPECT_THAT(decoded(Api::mlx5dv_reg_dmabuf_mr_), testing::ElementsAre(4, 6, 0));
  EXPECT_THAT(decoded(Api::ibv_reg_buf_mr_), testing::ElementsAre(3, 5, 3));
  EXPECT_THAT(decoded(Api::ibv_reg_dm_mr_), testing::ElementsAre(0, 5, 0));
  EXPECT_FALSE(decode_create(Api::ibv_import_mr_, {1, 2, 3, 4, 5, 6}).mr);
}

TEST(CreateArguments, ReadOnlyTheValidFieldsOfAnExtendedRegistration) {
  const auto decoded = [](Word mask) {
    const std::array<Word, 5> attributes{4096, IBV_ACCESS_LOCAL_WRITE, mask, 0x7000, 0x9000};
    const CreateArguments given = decode_create(Api::ibv_reg_mr_ex_, {1, word(attributes.data())});
    const Registration mr = given.mr.value();
    return std::array{given.length, mr.iova, mr.access, mr.host_memory.value_or(0)};
  };
  constexpr Word iova = 1, address = 2, fd = 4;
  EXPECT_THAT(decoded(address), testing::ElementsAre(4096, 0x9000, IBV_ACCESS_LOCAL_WRITE, 0x9000));
  EXPECT_THAT(decoded(address | iova), testing::ElementsAre(4096, 0x7000, IBV_ACCESS_LOCAL_WRITE, 0x9000));
  EXPECT_THAT(decoded(fd | iova), testing::ElementsAre(4096, 0x7000, IBV_ACCESS_LOCAL_WRITE, 0));
}

}  // namespace
}  // namespace rdmasan::shim
