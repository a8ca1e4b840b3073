#include "collect/kernel/layouts.hpp"

#include <bpf/btf.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/failure.hpp"
#include "collect/kernel/dwarf_types.hpp"
#include "symbols/elf_file.hpp"

namespace vendor {
#include "layouts/vendor_types.h"
}

namespace rdmasan::kernel {
namespace {

Btf with_struct(const char* name, int bytes) {
  Btf types(btf__new_empty(), btf__free);
  btf__add_struct(types.get(), name, bytes);
  return types;
}

// Returns the first bit and the width of a field, which may be in an anonymous member.
std::optional<std::pair<unsigned, unsigned>> place_of(Layouts::Type holder, std::string_view field) {
  const btf_type* type = btf__type_by_id(holder.in, holder.id);
  for (int i = 0; btf_is_composite(type) && i < btf_vlen(type); ++i) {
    const btf_member& member = btf_members(type)[i];
    const unsigned first_bit = btf_member_bit_offset(type, i);
    if (btf__name_by_offset(holder.in, member.name_off) == field)
      return std::pair(first_bit, btf_member_bitfield_size(type, i));
    if (const auto inner = member.name_off == 0 ? place_of({holder.in, member.type}, field) : std::nullopt)
      return std::pair(first_bit + inner->first, inner->second);
  }
  return std::nullopt;
}

// The kernel proper has an ib_qp and a module of its own, and the vendor's ib_core has another ib_qp.
struct VendorLayouts : testing::TestWithParam<int> {
  static Layouts read() {
    auto file = ElfFile::open(own_executable().parent_path() / fmt::format("vendor_dwarf{}.so", GetParam()));
    if (!file) throw Failure("the vendor's module is missing", "");
    std::vector<Layouts::Source> sources;
    sources.push_back({"vmlinux", with_struct("ib_qp", 8)});
    btf__add_struct(sources[0].types.get(), "module", 16);
    sources.push_back({"ib_core", types_from_dwarf(file->dwarf(), file->function_names()), true});
    return Layouts(std::move(sources));
  }

  Layouts::Type type(std::string_view name) const { return layouts.find(name).value_or(Layouts::Type{}); }

  const Layouts layouts = read();
};

INSTANTIATE_TEST_SUITE_P(Dwarf, VendorLayouts, testing::Values(4, 5));

TEST_P(VendorLayouts, AreTheCompilersOwn) {
  EXPECT_EQ(btf__resolve_size(type("ib_qp").in, type("ib_qp").id), sizeof(vendor::ib_qp));
  EXPECT_EQ(place_of(type("ib_qp"), "device"), std::pair(unsigned{8 * offsetof(vendor::ib_qp, device)}, 0U));
  EXPECT_EQ(place_of(type("ib_qp"), "res"), std::pair(unsigned{8 * offsetof(vendor::ib_qp, res)}, 0U));
  EXPECT_EQ(place_of(type("rdma_restrack_entry"), "no_track"), std::pair(11U, 1U));
  EXPECT_EQ(place_of(type("rdma_restrack_entry"), "wide"), std::pair(12U, 17U));
  EXPECT_GT(btf__find_by_name_kind(type("ib_qp").in, "vendor_function", BTF_KIND_FUNC), 0);
  EXPECT_LT(btf__find_by_name(type("ib_qp").in, "vendor_function.cold"), 0);
  EXPECT_FALSE(layouts.find("ib_device"));  // it is only declared
}

TEST_P(VendorLayouts, WinOverTheKernelsWhenProgramsAreRelocated) {
  const Btf wanted = with_struct("ib_qp___kind", 0);
  btf__add_struct(wanted.get(), "module", 0);
  btf__add_struct(wanted.get(), "ib_wq", 0);
  const std::string file = layouts.for_relocation(wanted.get());
  const Btf written(btf__new(file.data(), file.size()), btf__free);
  ASSERT_NE(written, nullptr);
  const auto id_of = [&](const char* name) { return btf__find_by_name(written.get(), name); };
  EXPECT_EQ(place_of({written.get(), static_cast<std::uint32_t>(id_of("ib_qp"))}, "res"),
            place_of(type("ib_qp"), "res"));
  EXPECT_EQ(btf__resolve_size(written.get(), id_of("module")), 16);
  EXPECT_LT(id_of("ib_wq"), 0);
}

TEST_P(VendorLayouts, AreRefusedIfAnEnumeratorHasMoved) {
  const auto assuming = [&](int value) {
    const Btf wanted(btf__new_empty(), btf__free);
    btf__add_enum(wanted.get(), "rdma_restrack_type", sizeof(int));
    btf__add_enum_value(wanted.get(), "RDMA_RESTRACK_CQ", value);
    btf__add_enum_value(wanted.get(), "RDMA_RESTRACK_SRQ", 7);
    layouts.for_relocation(wanted.get());
  };
  EXPECT_NO_THROW(assuming(1));
  EXPECT_THAT([&] { assuming(2); },
              testing::ThrowsMessage<Failure>(testing::HasSubstr("RDMA_RESTRACK_CQ is 1")));
}

}  // namespace
}  // namespace rdmasan::kernel
