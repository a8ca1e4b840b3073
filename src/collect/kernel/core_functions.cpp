#include "collect/kernel/core_functions.hpp"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "collect/kernel/probe_table.hpp"

namespace rdmasan::kernel {

CoreFunctions::CoreFunctions() {
  std::map<std::string, std::uint32_t> btf_ids;
  for (__u32 id = 0; bpf_btf_get_next_id(id, &id) == 0;) {
    const UniqueFd fd(bpf_btf_get_fd_by_id(id));
    std::array<char, 64> name{};
    bpf_btf_info info{.name = reinterpret_cast<__u64>(name.data()), .name_len = name.size()};
    __u32 size = sizeof info;
    if (fd && bpf_obj_get_info_by_fd(fd.get(), &info, &size) == 0 && info.kernel_btf != 0)
      btf_ids[name.data()] = id;
  }
  if (!btf_ids.contains("vmlinux")) {
    throw Failure("the kernel does not show its BTF",
                  "run it as root outside any container, on a kernel with CONFIG_BPF_SYSCALL");
  }
  add(btf_ids["vmlinux"]);
  for (const ProbedModule& module : probed_modules) {
    if (btf_ids.contains(module.name)) {
      add(btf_ids[module.name]);
    } else if (fs::exists(fs::path("/sys/module") / module.name / "initstate")) {  // else it is built in
      throw Failure(fmt::format("the module {} has no BTF", module.name),
                    "build it with CONFIG_DEBUG_INFO_BTF_MODULES, in a tree that has its vmlinux");
    }
  }
}

void CoreFunctions::add(std::uint32_t btf_id) {
  // A module's type ids continue from those of the kernel proper.
  btf* base = types_.empty() ? nullptr : types_.front().parsed.get();
  Types types{UniqueFd(bpf_btf_get_fd_by_id(btf_id)),
              {btf__load_from_kernel_by_id_split(btf_id, base), btf__free}};
  const btf* parsed = types.parsed.get();
  if (parsed == nullptr) throw system_failure("cannot read the kernel's BTF", "it may need a newer libbpf");
  for (__u32 id = base == nullptr ? 1 : btf__type_cnt(base), end = btf__type_cnt(parsed); id < end; ++id) {
    const btf_type* type = btf__type_by_id(parsed, id);
    if (btf_is_enum(type) &&
        btf__name_by_offset(parsed, type->name_off) == std::string_view("rdma_restrack_type")) {
      for (const struct btf_enum& value : std::span(btf_enum(type), btf_vlen(type)))
        restrack_types_.emplace_back(btf__name_by_offset(parsed, value.name_off));
    }
    if (btf_is_func(type))
      functions_.emplace_back(btf__name_by_offset(parsed, type->name_off), Function{types.fd.get(), id});
  }
  types_.push_back(std::move(types));
}

std::vector<std::string_view> CoreFunctions::rdma_names() const {
  std::vector<std::string_view> names = restrack_types_;
  for (const auto& [name, function] : functions_) {
    if (name.starts_with("ib_") || name.starts_with("rdma_")) names.push_back(name);
  }
  return names;
}

std::optional<CoreFunctions::Function> CoreFunctions::find(std::string_view name) const {
  // Search backwards, so that a module's function wins over a namesake in the kernel proper.
  const auto found =
      std::find_if(functions_.rbegin(), functions_.rend(), [&](const auto& f) { return f.first == name; });
  return found == functions_.rend() ? std::nullopt : std::optional(found->second);
}

int CoreFunctions::argument_of_type(std::string_view function, std::string_view type) const {
  const std::optional<Function> found = find(function);
  if (!found) return -1;
  const btf* parsed =
      std::ranges::find(types_, found->btf_fd, [](const Types& t) { return t.fd.get(); })->parsed.get();
  const btf_type* prototype = btf__type_by_id(parsed, btf__type_by_id(parsed, found->type_id)->type);
  for (int i = 0; i < btf_vlen(prototype); ++i) {
    if (btf__name_by_offset(parsed, btf__type_by_id(parsed, btf_params(prototype)[i].type)->name_off) == type)
      return i;
  }
  return -1;
}

}  // namespace rdmasan::kernel
