#include "collect/user/stack_translator.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "collect/user/records.hpp"
#include "symbols/python_traceback.hpp"

namespace rdmasan::user {

using namespace shim;

void StackTranslator::translate(const Head& head) {
  if (head.type == RecordType::module) on(whole<ModuleRecord>(head));
  if (head.type == RecordType::stack) on(whole<StackRecord>(head));
  if (head.type == RecordType::python_frame) on(whole<PythonFrameRecord>(head));
}

StackId StackTranslator::find(std::uint32_t shim_id) const {
  if (const auto known = stacks_.find(shim_id); known != stacks_.end()) return known->second;
  Stack outermost_first;
  std::uint32_t id = shim_id;
  for (auto call = python_calls_.find(id); call != python_calls_.end(); call = python_calls_.find(id)) {
    if (outermost_first.size() == python_calls_.size()) return StackId::none;  // damaged records made a loop
    outermost_first.push_back(*call->second.frame);
    id = call->second.inner;
  }
  const auto native = under_python_.find(id);
  if (native == under_python_.end()) return StackId::none;
  Stack frames = native->second.frames;
  frames.insert(frames.begin() + native->second.interpreter, outermost_first.rbegin(),
                outermost_first.rend());
  return stacks_[shim_id] = out_.stack(frames);
}

void StackTranslator::on(const ModuleRecord& record) {
  // A program that is rebuilt while it runs is still to be found through its process.
  const ProcessId process{record.head.process};
  const fs::path running = fmt::format("/proc/{}/exe", processes_.pid(process));
  modules_[record.id] = {
      text_of(record.name), record.identity, {text_of(record.path), running}, processes_.root(process)};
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
  if (record.interpreter == 0) return;
  const auto place =
      std::ranges::find(frames, modules_[record.interpreter].name, &Frame::module) - frames.begin();
  under_python_[record.id] = {std::move(frames), place};
}

void StackTranslator::on(const PythonFrameRecord& record) {
  constexpr std::size_t start = offsetof(PythonFrameRecord, text);
  if (record.head.size < start) return;
  const std::string_view line(record.text.data(), std::min(record.head.size - start, record.text.size()));
  python_calls_[record.id] = {record.inner, &*python_frames_.insert(parse_traceback_line(line)).first};
}

}  // namespace rdmasan::user
