#include "collect/user/stack_translator.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "collect/user/records.hpp"

namespace rdmasan::user {

using namespace shim;

void StackTranslator::translate(const Head& head) {
  if (head.type == RecordType::module) on(whole<ModuleRecord>(head));
  if (head.type == RecordType::stack) on(whole<StackRecord>(head));
}

StackId StackTranslator::find(std::uint32_t shim_id) const {
  const auto entry = stacks_.find(shim_id);
  return entry == stacks_.end() ? StackId::none : entry->second;
}

void StackTranslator::on(const ModuleRecord& record) {
  // A program that is rebuilt while it runs is still to be found through its process.
  const fs::path running = fmt::format("/proc/{}/exe", processes_.pid(ProcessId{record.head.process}));
  modules_[record.id] = {text_of(record.name), record.identity, {text_of(record.path), running}};
}

void StackTranslator::on(const StackRecord& record) {
  std::vector<ReturnAddress> addresses;
  for (std::size_t i = 0; i < std::min<std::size_t>(record.depth, max_frames); ++i)
    addresses.push_back({&modules_[record.frames[i].module], record.frames[i].offset});
  const bool is_crash = record.head.api == Api::crash_;
  if (is_crash && addresses.size() > 1) {
    addresses.erase(addresses.begin());  // drop the signal's return trampoline
    ++addresses.front().offset;          // the faulting instruction is no return address
  }
  Stack frames = symbols_.resolve(std::move(addresses));
  // The shim leaves out its own frames, so the wrapped call needs a frame that names it.
  const ApiRow& row = row_of(record.head.api);
  if (!is_crash)
    frames.insert(frames.begin(), Frame{.function = row.name, .module = std::string(row.library())});
  stacks_[record.id] = out_.stack(frames);
}

}  // namespace rdmasan::user
