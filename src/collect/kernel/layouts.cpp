#include "collect/kernel/layouts.hpp"

#include <bpf/btf.h>
#include <fmt/core.h>

#include <map>

#include "base/ascii.hpp"
#include "base/failure.hpp"
#include "base/files.hpp"
#include "collect/kernel/dwarf_types.hpp"
#include "symbols/kernel_symbols.hpp"

namespace rdmasan::kernel {
namespace {

std::string_view name_in(const btf* types, const auto& named) {
  return btf__name_by_offset(types, named.name_off);
}

Failure undescribed(const std::string& module) {
  const std::string cause = fmt::format(
      "the module {} has no BTF, and no debug information of the same build was found, so the layout of its "
      "structures is unknown",
      module);
  if (has(try_read_file(fs::path("/sys/module") / module / "taint").value_or(""), "O")) {
    return {
        cause + "; it was built out of tree, as NVIDIA's OFED and DOCA are",
        "install that stack's debuginfo package, or rebuild it without stripping (for OFED under DKMS, with "
        "STRIP_MODS=no); `watch --debug-dir` finds unstripped modules in any folder"};
  }
  return {cause, "install the kernel's debug package, or boot a kernel with CONFIG_DEBUG_INFO_BTF_MODULES"};
}

Layouts::Source source_from_dwarf(const std::string& module, KernelSymbols& symbols) {
  ElfFile* file = symbols.file_of_loaded(module);
  if (file == nullptr) throw undescribed(module);
  Btf types = types_from_dwarf(file->dwarf(), file->function_names());
  // Debug information with only lines, or only the module's private structs, would let vmlinux's layouts in.
  if (btf__find_by_name_kind(types.get(), "ib_device", BTF_KIND_STRUCT) < 0) throw undescribed(module);
  return {module, std::move(types), true};
}

// Copies types with all that lies inside them. Offsets do not depend on what a pointer points to.
class LayoutCopier {
 public:
  int copy(const btf* from, std::uint32_t given) {
    const int id = btf__resolve_type(from, given);
    if (const auto known = copies_.find({from, id}); known != copies_.end()) return known->second;
    const btf_type* type = btf__type_by_id(from, id);
    if (btf_is_ptr(type)) return btf__add_ptr(to_.get(), 0);
    if (btf_is_array(type)) {
      const struct btf_array& array = *btf_array(type);
      return btf__add_array(to_.get(), copy(from, array.index_type), copy(from, array.type), array.nelems);
    }
    std::vector<int> members;
    for (int i = 0; btf_is_composite(type) && i < btf_vlen(type); ++i)
      members.push_back(copy(from, btf_members(type)[i].type));
    const int made = btf__add_type(to_.get(), from, type);
    if (made < 0) throw system_failure("cannot copy the kernel's BTF", "it may need a newer libbpf");
    for (std::size_t i = 0; i < members.size(); ++i)
      btf_members(btf__type_by_id(to_.get(), made))[i].type = members[i];
    return copies_[{from, id}] = made;
  }

  std::string file() const {
    __u32 size = 0;
    const void* bytes = btf__raw_data(to_.get(), &size);
    return {static_cast<const char*>(bytes), size};
  }

 private:
  Btf to_{btf__new_empty(), btf__free};
  std::map<std::pair<const btf*, int>, int> copies_;
};

std::span<const struct btf_enum> enumerators(const btf* types, std::uint32_t id) {
  const btf_type* type = btf__type_by_id(types, id);
  return {btf_enum(type), btf_is_enum(type) ? btf_vlen(type) : 0U};
}

void require_same_values(Layouts::Type ours, Layouts::Type theirs) {
  for (const auto& assumed : enumerators(ours.in, ours.id)) {
    for (const auto& actual : enumerators(theirs.in, theirs.id)) {
      if (name_in(ours.in, assumed) != name_in(theirs.in, actual) || assumed.val == actual.val) continue;
      throw Failure(fmt::format("in this kernel {} is {}, and rdmasan knows it as {}",
                                name_in(ours.in, assumed), actual.val, assumed.val),
                    "rdmasan does not know this RDMA stack yet");
    }
  }
}

}  // namespace

std::uint32_t Layouts::Source::first_id() const {
  const btf* base = btf__base_btf(types.get());
  return base == nullptr ? 1 : btf__type_cnt(base);
}

std::uint32_t Layouts::Source::end_id() const { return btf__type_cnt(types.get()); }

Layouts::Layouts(std::vector<Source> sources) : sources_(std::move(sources)) {
  for (std::size_t i = 1; i <= sources_.size(); ++i) {
    const Source& source = sources_[i % sources_.size()];  // the kernel proper comes last
    const btf* types = source.types.get();
    for (std::uint32_t id = source.first_id(), end = source.end_id(); id < end; ++id) {
      const btf_type* type = btf__type_by_id(types, id);
      const bool is_defined = btf_is_struct(type) || (btf_is_enum(type) && btf_vlen(type) > 0);
      if (is_defined && type->name_off != 0) by_name_.try_emplace(name_in(types, *type), Type{types, id});
    }
  }
}

Layouts Layouts::read(std::span<const char* const> modules, KernelSymbols& symbols) {
  const fs::path folder = "/sys/kernel/btf";
  btf* base = btf__parse_raw((folder / kernel_image).c_str());
  if (base == nullptr)
    throw system_failure("cannot read the kernel's BTF", "it needs CONFIG_DEBUG_INFO_BTF, or a newer libbpf");
  std::vector<Source> sources;
  sources.push_back({std::string(kernel_image), {base, btf__free}});
  for (const std::string module : modules) {
    // The module is absent or built in.
    if (!fs::exists(fs::path("/sys/module") / module / "initstate")) continue;
    btf* own = btf__parse_raw_split((folder / module).c_str(), base);
    sources.push_back(own != nullptr ? Source{module, {own, btf__free}} : source_from_dwarf(module, symbols));
  }
  return Layouts(std::move(sources));
}

std::optional<Layouts::Type> Layouts::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

std::string Layouts::for_relocation(const btf* wanted) const {
  LayoutCopier copier;
  for (std::uint32_t id = 1; id < btf__type_cnt(wanted); ++id) {
    const btf_type* type = btf__type_by_id(wanted, id);
    const std::string_view name = name_in(wanted, *type);
    const auto found = find(name.substr(0, name.find("___")));  // libbpf ignores such a suffix
    if (found && btf_is_struct(type)) copier.copy(found->in, found->id);
    if (found && btf_is_enum(type)) require_same_values({wanted, id}, *found);
  }
  return copier.file();
}

}  // namespace rdmasan::kernel
