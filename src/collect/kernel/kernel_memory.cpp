#include "collect/kernel/kernel_memory.hpp"

#include <bpf/btf.h>
#include <fcntl.h>
#include <fmt/core.h>

#include "base/ascii.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"
#include "collect/kernel/libbpf_calls.hpp"
#include "cpu_probes.bpf.h"
#include "peek.skel.h"

namespace rdmasan::kernel {
namespace {

struct Member {
  std::uint64_t offset;
  std::uint32_t type;
};

// It looks inside anonymous structs and unions too.
std::optional<Member> member_named(const btf* types, std::uint32_t id, std::string_view name) {
  const btf_type* type = btf__type_by_id(types, btf__resolve_type(types, id));
  for (int i = 0; type != nullptr && btf_is_composite(type) && i < btf_vlen(type); ++i) {
    const btf_member& member = btf_members(type)[i];
    const std::uint64_t offset = btf_member_bit_offset(type, i) / 8;
    if (btf__name_by_offset(types, member.name_off) == name) return Member{offset, member.type};
    const auto inner = member.name_off == 0 ? member_named(types, member.type, name) : std::nullopt;
    if (inner) return Member{offset + inner->offset, inner->type};
  }
  return std::nullopt;
}

Failure unknown_layout(std::string_view what) {
  return {fmt::format("this kernel has no {}", what), "rdmasan does not know this kernel yet"};
}

peek_bpf* load_peek() {
  keep_libbpf_warnings();
  if (peek_bpf* program = peek_bpf__open_and_load()) return program;
  throw system_failure("cannot read the kernel's memory with BPF", "run it as root, outside any container");
}

constexpr std::array read_modules{"ib_core", "rdma_cm", "ib_uverbs", "ib_uverbs_support"};

}  // namespace

KernelMemory::KernelMemory(KernelSymbols& symbols)
    : program_(load_peek(), peek_bpf__destroy), layouts_(Layouts::read(read_modules, symbols)) {
  read(0, 0);  // this tells us our own task
}

Layouts::Type KernelMemory::find(std::string_view type) const {
  if (const auto found = layouts_.find(type)) return *found;
  throw unknown_layout(fmt::format("struct {}", type));
}

std::uint64_t KernelMemory::offset(std::string_view type, std::string_view path) const {
  auto [types, id] = find(type);
  std::uint64_t sum = 0;
  for (const std::string_view name : split(path, '.')) {
    const auto member = member_named(types, id, name);
    if (!member) throw unknown_layout(fmt::format("{}.{}", type, path));
    sum += member->offset;
    id = member->type;
  }
  return sum;
}

std::uint64_t KernelMemory::size(std::string_view type) const {
  const auto [types, id] = find(type);
  return btf__type_by_id(types, id)->size;
}

std::string_view KernelMemory::read(std::uint64_t address, std::uint64_t bytes) const {
  if (run_query(program_->progs.peek, {address, bytes}) == 0) return {};
  return {program_->bss->copied, bytes};
}

std::optional<std::string> KernelMemory::name_at(std::uint64_t address) const {
  constexpr std::size_t longest = 64;
  // The name may end just before a page that is not mapped.
  std::string name(read(address, longest));
  if (name.empty()) name = read(address, CPU_PAGE_BYTES - address % CPU_PAGE_BYTES);
  name.resize(std::min(name.find('\0'), name.size()));
  const bool is_name = made_of(name, [](char c) { return c > ' ' && c <= '~'; });
  return is_name ? std::optional(name) : std::nullopt;
}

std::uint64_t KernelMemory::inode_of(const fs::path& folder, UniqueFd& kept_open) const {
  kept_open = UniqueFd(::open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!kept_open) return 0;
  const std::uint64_t table =
      field(field(program_->bss->own_task, "task_struct", "files"), "files_struct", "fdt");
  const std::uint64_t slot = field(table, "fdtable", "fd") + kept_open.get() * sizeof(std::uint64_t);
  return field(value_in(read(slot, sizeof slot), 0), "file", "f_inode");
}

std::uint64_t KernelMemory::kobject_of(const fs::path& sysfs_folder) const {
  UniqueFd folder;
  return field(field(inode_of(sysfs_folder, folder), "inode", "i_private"), "kernfs_node", "priv");
}

std::uint64_t KernelMemory::task_of(pid_t thread) const {
  UniqueFd folder;
  const std::uint64_t inode = inode_of(fmt::format("/proc/{}", thread), folder);
  const std::uint64_t pid = field(inode - offset("proc_inode", "vfs_inode"), "proc_inode", "pid");
  const std::uint64_t link = field(pid, "pid", "tasks");
  return link == 0 ? 0 : link - offset("task_struct", "pid_links");
}

std::vector<std::uint64_t> KernelMemory::stack_words(pid_t thread) const {
  constexpr std::uint64_t deepest = 8 << 10;
  const std::uint64_t first = field(task_of(thread), "task_struct", CPU_SAVED_STACK_POINTER);
  std::vector<std::uint64_t> words;
  for (std::uint64_t at = first; at < first + deepest;) {
    // A guard page ends the stack.
    const std::string_view page = read(at, CPU_PAGE_BYTES - at % CPU_PAGE_BYTES);
    if (page.empty()) break;
    for (std::size_t i = 0; i < page.size(); i += sizeof at) words.push_back(value_in(page, i));
    at += page.size();
  }
  return words;
}

bool KernelMemory::shares_pids() const {
  return field<pid_t>(program_->bss->own_task, "task_struct", "tgid") == ::getpid();
}

}  // namespace rdmasan::kernel
