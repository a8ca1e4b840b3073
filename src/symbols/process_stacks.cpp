#include "symbols/process_stacks.hpp"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/ascii.hpp"
#include "base/text.hpp"
#include "cpu_code.hpp"

namespace rdmasan {
namespace {

// Only addresses matter to the unwinder, so every word can be taken for one that may be signed.
std::optional<std::uint64_t> word_in(const ThreadCopy& thread, std::uint64_t address) {
  std::uint64_t word = 0;
  const std::uint64_t offset = address - thread.stack_start;
  if (offset >= thread.stack.size() || thread.stack.size() - offset < sizeof word) return std::nullopt;
  std::memcpy(&word, thread.stack.data() + offset, sizeof word);
  return cpu::without_signature(word);
}

std::uint64_t end_of(std::string_view range) {
  return leading_number(range.substr(range.find('-') + 1), 16).value_or(0);
}

// The loader, and so `run`, knows libibverbs.so.1.14.44.0 as libibverbs.so.1.
std::string soname_of(std::string_view path) {
  if (constexpr std::string_view mark = " (deleted)"; path.ends_with(mark)) path.remove_suffix(mark.size());
  const std::string name = fs::path(path).filename();
  const std::size_t version = name.find(".so.");
  return version == name.npos ? name : name.substr(0, name.find('.', version + 4));
}

const Dwfl_Callbacks no_searches{.find_debuginfo = [](Dwfl_Module*, void**, const char*, Dwarf_Addr,
                                                      const char*, const char*, GElf_Word,
                                                      char**) { return -1; }};

}  // namespace

// What libdw's callbacks share while they unwind one copy.
struct ProcessStacks::Walk {
  const ThreadCopy* thread = nullptr;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> reads;
  std::vector<std::uint64_t> addresses;

  static constexpr Dwfl_Thread_Callbacks callbacks() {
    return {.next_thread = [](Dwfl*, void*, void**) -> pid_t { return 0; },
            .get_thread = [](Dwfl*, pid_t, void* self,
                             void** of_thread) { return (*of_thread = self) != nullptr; },
            .memory_read =
                [](Dwfl*, Dwarf_Addr address, Dwarf_Word* result, void* self) {
                  Walk& walk = *static_cast<Walk*>(self);
                  const auto word = word_in(*walk.thread, address);
                  if (word) walk.reads.emplace_back(address, *result = *word);
                  return word.has_value();
                },
            .set_initial_registers =
                [](Dwfl_Thread* unwound, void* self) {
                  const auto given = static_cast<Walk*>(self)->thread->registers;
                  std::vector<Dwarf_Word> registers(given.size());
                  std::ranges::transform(given, registers.begin(), cpu::without_signature);
                  dwfl_thread_state_register_pc(unwound, registers.back());
                  return dwfl_thread_state_registers(unwound, 0, registers.size(), registers.data());
                }};
  }

  static int add_frame(Dwfl_Frame* frame, void* self) {
    constexpr std::size_t deepest = 48;
    std::vector<std::uint64_t>& addresses = static_cast<Walk*>(self)->addresses;
    Dwarf_Addr address = 0;
    if (!dwfl_frame_pc(frame, &address, nullptr)) return DWARF_CB_ABORT;
    addresses.push_back(address);
    return addresses.size() < deepest ? DWARF_CB_OK : DWARF_CB_ABORT;
  }
};

ProcessStacks::ProcessStacks(pid_t pid) : pid_(pid), walk_(std::make_shared<Walk>()) { read_mappings(); }

ProcessStacks::File* ProcessStacks::open_mapping(std::string_view range, std::string_view identity,
                                                 std::string_view path) {
  const auto [entry, is_new] = files_.try_emplace(std::string(identity));
  File& file = entry->second;
  if (is_new) {
    // The names in map_files have no leading zeroes.
    const fs::path link = fmt::format("/proc/{}/map_files/{:x}-{:x}", pid_,
                                      leading_number(range, 16).value_or(0), end_of(range));
    if (std::error_code ignored; fs::is_regular_file(link, ignored))
      file.fd = UniqueFd(::open(link.c_str(), O_RDONLY | O_CLOEXEC));
    file.module = {.name = soname_of(path), .files = {fmt::format("/proc/self/fd/{}", file.fd.get())}};
  }
  return file.fd ? &file : nullptr;
}

void ProcessStacks::read_mappings() {
  mappings_read_ = std::chrono::steady_clock::now();
  const std::string maps = try_read_file(fmt::format("/proc/{}/maps", pid_)).value_or("");
  std::vector<Mapped> mapped;
  std::map<std::string, std::uint64_t> starts;
  for (const std::string_view line : split(maps, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');  // range, access, offset, device and inode
    if (fields.size() < 6 || !has(line, "/")) continue;
    const std::string identity = fmt::format("{} {}", fields[3], fields[4]);
    if (leading_number(fields[2], 16) == 0) starts[identity] = leading_number(fields[0], 16).value_or(0);
    if (!has(fields[1], "x")) continue;
    const auto start = starts.extract(identity);
    if (File* file = start ? open_mapping(fields[0], identity, line.substr(line.find('/'))) : nullptr)
      mapped.push_back({start.mapped(), end_of(fields[0]), file});
  }
  // A copy may be older than a dlclose or the exit, so code is forgotten only when other code takes its
  // place.
  for (const Mapped& old : mapped_) {
    const auto overlaps = [&](const Mapped& now) { return now.start < old.end && old.start < now.end; };
    if (std::ranges::none_of(mapped, overlaps)) mapped.push_back(old);
  }
  std::ranges::sort(mapped, {}, &Mapped::start);
  if (mapped == mapped_) return;
  mapped_ = std::move(mapped);
  known_.clear();
  session_.reset(dwfl_begin(&no_searches), dwfl_end);
  for (const auto& [start, end, file] : mapped_) {
    const fs::path& path = file->module.files.front();
    Dwfl_Module* module =
        dwfl_report_elf(session_.get(), file->module.name.c_str(), path.c_str(), -1, start, false);
    if (module == nullptr) continue;
    void** data = nullptr;
    dwfl_module_info(module, &data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    *data = file;
    const unsigned char* bits = nullptr;
    GElf_Addr place = 0;
    FileIdentity& identity = file->module.identity;
    identity.build_id_size =
        std::clamp<int>(dwfl_module_build_id(module, &bits, &place), 0, sizeof identity.build_id_bytes);
    std::copy_n(bits, identity.build_id_size, identity.build_id_bytes.begin());
    if (identity.build_id_size == 0) identity.stamp = stamp_of(path.c_str());
  }
  dwfl_report_end(session_.get(), nullptr, nullptr);
  static constexpr Dwfl_Thread_Callbacks callbacks = Walk::callbacks();
  dwfl_attach_state(session_.get(), nullptr, pid_, &callbacks, walk_.get());
}

const Stack& ProcessStacks::unwind(const ThreadCopy& thread) {
  if (std::chrono::steady_clock::now() - mappings_read_ > std::chrono::seconds(1)) read_mappings();
  const std::array key{thread.registers.back(), thread.registers[cpu::return_register], thread.stack_pointer};
  for (const KnownPath& path : known_[key]) {
    if (std::ranges::all_of(path.return_slots,
                            [&](const auto& slot) { return word_in(thread, slot.first) == slot.second; }))
      return *path.stack;
  }
  // A path that is new may lead through a library that is new.
  read_mappings();
  *walk_ = {&thread};
  dwfl_getthread_frames(session_.get(), pid_, Walk::add_frame, walk_.get());

  const LoadedModule no_file;
  std::vector<ReturnAddress> addresses;
  for (const std::uint64_t address : walk_->addresses) {
    Dwfl_Module* module = dwfl_addrmodule(session_.get(), address - 1);
    void** data = nullptr;
    GElf_Addr bias = 0;
    if (module != nullptr)
      dwfl_module_info(module, &data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    const bool has_file = module != nullptr && dwfl_module_getelf(module, &bias) != nullptr;
    addresses.push_back({has_file ? &static_cast<File*>(*data)->module : &no_file, address - bias});
  }
  const Stack& stack = *stacks_.insert(symbols_.resolve(std::move(addresses))).first;
  std::erase_if(walk_->reads,
                [&](const auto& read) { return std::ranges::count(walk_->addresses, read.second) == 0; });
  constexpr std::size_t max_known =
      1 << 16;  // a server that starts a thread for each client has no end of stack pointers
  if (known_.size() > max_known) known_.clear();
  if (!walk_->reads.empty()) known_[key].push_back({std::move(walk_->reads), &stack});
  return stack;
}

}  // namespace rdmasan
