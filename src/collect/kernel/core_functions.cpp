#include "collect/kernel/core_functions.hpp"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/failure.hpp"
#include "collect/kernel/probe_table.hpp"

namespace rdmasan::kernel {
namespace {

Layouts layouts_of_probed_modules(KernelSymbols& symbols) {
  std::array<const char*, probed_modules.size()> names{};
  std::ranges::transform(probed_modules, names.begin(), &ProbedModule::name);
  return Layouts::read(names, symbols);
}

std::map<std::string, UniqueFd> kernels_btf_by_module() {
  std::map<std::string, UniqueFd> fds;
  for (__u32 id = 0; bpf_btf_get_next_id(id, &id) == 0;) {
    UniqueFd fd(bpf_btf_get_fd_by_id(id));
    std::array<char, 64> name{};
    bpf_btf_info info{.name = reinterpret_cast<__u64>(name.data()), .name_len = name.size()};
    __u32 size = sizeof info;
    if (fd && bpf_obj_get_info_by_fd(fd.get(), &info, &size) == 0 && info.kernel_btf != 0)
      fds[name.data()] = std::move(fd);
  }
  if (!fds.contains("vmlinux")) {
    throw Failure("the kernel does not show its BTF",
                  "run it as root outside any container, on a kernel with CONFIG_BPF_SYSCALL");
  }
  return fds;
}

}  // namespace

CoreFunctions::CoreFunctions(KernelSymbols& symbols) : layouts_(layouts_of_probed_modules(symbols)) {
  std::map<std::string, UniqueFd> fds = kernels_btf_by_module();
  for (const Layouts::Source& source : layouts_.sources()) {
    const int fd = btf_fds_.emplace_back(std::move(fds[source.module])).get();
    const btf* types = source.types.get();
    for (std::uint32_t id = source.first_id(), end = source.end_id(); id < end; ++id) {
      const btf_type* type = btf__type_by_id(types, id);
      if (btf_is_func(type))
        functions_.emplace_back(btf__name_by_offset(types, type->name_off), Function{&source, fd, id});
    }
  }
}

std::vector<std::string_view> CoreFunctions::rdma_names() const {
  std::vector<std::string_view> names;
  if (const auto found = layouts_.find("rdma_restrack_type")) {
    const btf_type* type = btf__type_by_id(found->in, found->id);
    for (const struct btf_enum& value : std::span(btf_enum(type), btf_vlen(type)))
      names.emplace_back(btf__name_by_offset(found->in, value.name_off));
  }
  for (const auto& [name, function] : functions_) {
    if (name.starts_with("ib_") || name.starts_with("rdma_")) names.push_back(name);
  }
  return names;
}

std::vector<std::string> CoreFunctions::modules_without_btf() const {
  std::vector<std::string> modules;
  for (const Layouts::Source& source : layouts_.sources())
    if (source.is_from_dwarf) modules.push_back(source.module);
  return modules;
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
  const btf* parsed = found->source->types.get();
  const btf_type* prototype = btf__type_by_id(parsed, btf__type_by_id(parsed, found->type_id)->type);
  for (int i = 0; i < btf_vlen(prototype); ++i) {
    if (btf__name_by_offset(parsed, btf__type_by_id(parsed, btf_params(prototype)[i].type)->name_off) == type)
      return i;
  }
  return -1;
}

}  // namespace rdmasan::kernel
