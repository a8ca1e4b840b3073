#include "collect/kernel/core_functions.hpp"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/failure.hpp"
#include "base/files.hpp"

namespace rdmasan::kernel {

CoreFunctions::CoreFunctions() {
  std::map<std::string, std::pair<std::uint32_t, UniqueFd>> by_module;
  for (__u32 id = 0; bpf_btf_get_next_id(id, &id) == 0;) {
    UniqueFd fd(bpf_btf_get_fd_by_id(id));
    std::array<char, 64> name{};
    bpf_btf_info info{.name = reinterpret_cast<__u64>(name.data()), .name_len = name.size()};
    __u32 size = sizeof info;
    if (fd && bpf_obj_get_info_by_fd(fd.get(), &info, &size) == 0 && info.kernel_btf != 0) {
      by_module[name.data()] = {id, std::move(fd)};
    }
  }
  for (const char* module : {"vmlinux", "ib_core", "rdma_cm"}) {
    if (const auto entry = by_module.find(module); entry != by_module.end()) {
      add(entry->second.first, std::move(entry->second.second));
    } else if (types_.empty()) {
      throw Failure("the kernel does not show its BTF",
                    "run it as root outside any container, on a kernel with CONFIG_BPF_SYSCALL");
    } else if (fs::exists(fs::path("/sys/module") / module / "initstate")) {  // else it is built in
      throw Failure(fmt::format("the module {} has no BTF", module),
                    "build it with CONFIG_DEBUG_INFO_BTF_MODULES, in a tree that has its vmlinux");
    }
  }
}

void CoreFunctions::add(std::uint32_t btf_id, UniqueFd fd) {
  // A module's types continue the kernel's.
  btf* base = types_.empty() ? nullptr : types_.front().parsed.get();
  Types types{std::move(fd), {btf__load_from_kernel_by_id_split(btf_id, base), btf__free}};
  const btf* parsed = types.parsed.get();
  if (parsed == nullptr) throw system_failure("cannot read the kernel's BTF", "it may need a newer libbpf");
  for (__u32 id = base == nullptr ? 1 : btf__type_cnt(base), end = btf__type_cnt(parsed); id < end; ++id) {
    const btf_type* type = btf__type_by_id(parsed, id);
    if (btf_is_func(type))
      functions_.emplace_back(btf__name_by_offset(parsed, type->name_off), Function{types.fd.get(), id});
  }
  types_.push_back(std::move(types));
}

std::optional<CoreFunctions::Function> CoreFunctions::find(std::string_view name) const {
  const auto found =
      std::find_if(functions_.rbegin(), functions_.rend(), [&](const auto& f) { return f.first == name; });
  return found == functions_.rend() ? std::nullopt : std::optional(found->second);
}

}  // namespace rdmasan::kernel
