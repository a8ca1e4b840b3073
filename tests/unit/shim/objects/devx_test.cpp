#include <infiniband/mlx5dv.h>

#include "model/releases.hpp"
#include "shim/fake_device.hpp"
#include "shim/objects/quarantine.hpp"

namespace rdmasan::shim {
namespace {

// A libmlx5 whose objects hold nothing but their number.
class Devx : public DeviceTest {
 protected:
  static constexpr std::uint16_t create_mkey = 0x200, create_cq = 0x400, create_qp = 0x500;
  static constexpr std::uint32_t pd_number = 0x11;

  Devx() {
    offer_original(Api::mlx5dv_devx_obj_create_, [](Word, Word, Word, Word out, Word, Word) {
      const Word object = new_object();
      as<std::uint32_t>(out)[2] = htobe32(last_devx_number);
      return object;
    });
    offer_original(Api::mlx5dv_devx_umem_reg_,
                   [](Word, Word, Word, Word, Word, Word) { return new_object(); });
    offer_original(Api::mlx5dv_devx_alloc_uar_, [](Word, Word flags, Word, Word, Word, Word) {
      return flags == MLX5DV_UAR_ALLOC_TYPE_NC ? word(&shared_uar) : word(&own_uar);
    });
    offer_original(Api::mlx5dv_devx_free_uar_, [](Word, Word, Word, Word, Word, Word) { return Word{}; });
    for (const Api api : {Api::mlx5dv_devx_obj_destroy_, Api::mlx5dv_devx_umem_dereg_})
      offer_original(api, free_object);
    offer_original(Api::mlx5dv_init_obj_, [](Word objects, Word, Word, Word, Word, Word) {
      as<mlx5dv_obj>(objects)->pd.out->pdn = pd_number;
      return Word{};
    });
    // As in the real library, an mkey holds a DEVX object.
    offer_original(Api::mlx5dv_create_mkey_, [](Word attributes, Word, Word, Word, Word, Word) {
      const Word mkey = new_object();
      *as<Word>(mkey) = make_devx(as<mlx5dv_mkey_init_attr>(attributes)->pd->context, create_mkey);
      return mkey;
    });
    offer_original(Api::mlx5dv_destroy_mkey_, [](Word mkey, Word, Word, Word, Word, Word) {
      call(Api::mlx5dv_devx_obj_destroy_, *as<Word>(mkey));
      return free_object(mkey, 0, 0, 0, 0, 0);
    });
    take<CreatedRecord>();
  }

  // `fields` are the offsets and values of the command's other words.
  static Word make_devx(ibv_context* in, std::uint32_t opcode,
                        const std::map<int, std::uint32_t>& fields = {}) {
    std::array<std::uint32_t, 68> command{htobe32(opcode << 16)};
    std::array<std::uint32_t, 4> reply{};
    for (const auto& [offset, value] : fields) command[offset / 4] = htobe32(value);
    return call(Api::mlx5dv_devx_obj_create_, in, command.data(), sizeof command, reply.data(), sizeof reply);
  }

  static inline std::uint32_t last_devx_number = 0x100;

 private:
  static Word new_object() { return word(new (std::malloc(sizeof(Word))) Word(++last_devx_number)); }
  static Word free_object(Word object, Word, Word, Word, Word, Word) {
    if (!Quarantine::takes(as<void>(object))) std::free(as<void>(object));
    return 0;
  }

  static inline mlx5dv_devx_uar shared_uar, own_uar;
};

TEST_F(Devx, ObjectsGetTheKindOfTheirOpcode) {
  using enum Resource;
  const std::map<std::uint32_t, Resource> kinds{{0x200, mkey}, {0x400, cq}, {0x500, qp},  {0x710, qp},
                                                {0x717, srq},  {0x800, pd}, {0x90c, srq}, {0x900, devx}};
  for (const auto& [opcode, kind] : kinds) {
    const Word object = make_devx(this->context, opcode);
    const CreatedRecord record = take<CreatedRecord>().at(0);
    EXPECT_EQ(record.head.resource, kind);
    EXPECT_TRUE(record.is_devx);
    EXPECT_EQ(record.context, id_of(this->context));
    call(Api::mlx5dv_devx_obj_destroy_, object);
    EXPECT_EQ(take<EnteredRecord>().at(0).object, record.object);
  }
}

TEST_F(Devx, AQpHoldsTheObjectsThatItsCommandNames) {
  mlx5dv_pd numbers{};
  mlx5dv_obj objects{.pd = {pd, &numbers}};
  call(Api::mlx5dv_init_obj_, &objects, MLX5DV_OBJ_PD);
  const auto* umem = make<mlx5dv_devx_umem>(Api::mlx5dv_devx_umem_reg_, Api::mlx5dv_devx_umem_dereg_, context,
                                            memory.data(), memory.size());
  EXPECT_EQ(take<CreatedRecord>().at(0).bytes, memory.size());
  const Word its_cq = make_devx(context, create_cq);
  const Word its_qp = make_devx(
      context, create_qp, {{28, 0xab000000 | pd_number}, {148, last_devx_number}, {264, umem->umem_id}});
  EXPECT_THAT(take<CreatedRecord>().back().parents,
              testing::ElementsAre(id_of(pd), id_of(as<void>(its_cq)), id_of(umem), 0, 0, 0));
  for (const Word object : {its_qp, its_cq}) call(Api::mlx5dv_devx_obj_destroy_, object);
}

TEST_F(Devx, ASecondDestroyIsAMisuseOfThatKind) {
  const Word object = make_devx(context, create_qp);
  call(Api::mlx5dv_devx_obj_destroy_, object);
  call(Api::mlx5dv_devx_obj_destroy_, object);
  EXPECT_EQ(take<MisusedRecord>().at(0).head.resource, Resource::qp);
}

TEST_F(Devx, AnMkeyIsOneObjectOnItsPd) {
  mlx5dv_mkey_init_attr attributes{.pd = pd};
  const Word mkey = call(Api::mlx5dv_create_mkey_, &attributes);
  const std::vector<CreatedRecord> made = take<CreatedRecord>();
  ASSERT_EQ(made.size(), 1);
  EXPECT_EQ(made[0].parents[0], id_of(pd));
  EXPECT_EQ(made[0].context, id_of(context));
  take<GapRecord>();
  call(Api::mlx5dv_destroy_mkey_, mkey);
  EXPECT_EQ(take<EnteredRecord>().size(), 1);
  EXPECT_THAT(take<GapRecord>(), testing::IsEmpty());
}

TEST_F(Devx, OnlyAUarOfItsOwnMustBeFreed) {
  take<GapRecord>();
  for (int round = 0; round < 2; ++round) {
    for (const auto type : {MLX5DV_UAR_ALLOC_TYPE_NC, MLX5DV_UAR_ALLOC_TYPE_BF})
      call(Api::mlx5dv_devx_free_uar_, call(Api::mlx5dv_devx_alloc_uar_, context, type));
  }
  EXPECT_EQ(take<CreatedRecord>().size(), 2);
  EXPECT_EQ(take<EnteredRecord>().size(), 2);
  EXPECT_THAT(take<MisusedRecord>(), testing::IsEmpty());
  EXPECT_THAT(take<GapRecord>(), testing::IsEmpty());
}

TEST(Hints, NameACallThatReleasesTheKindThatWasMade) {
  for (const ApiRow& maker : api_rows) {
    if (maker.action != Action::create) continue;
    const std::string_view hint = user_release_of(maker.made, {{.function = maker.name}});
    const auto* release = std::ranges::find(api_rows, hint.substr(0, hint.find(' ')),
                                            [](const ApiRow& row) { return std::string_view(row.name); });
    ASSERT_NE(release, api_rows.end()) << maker.name;
    EXPECT_EQ(release->subject, maker.made) << maker.name;
  }
}

}  // namespace
}  // namespace rdmasan::shim
