#include "symbols/program_symbols.hpp"

namespace rdmasan {
namespace {

std::optional<ElfFile> open_build(const LoadedModule& module) {
  const std::string_view build_id = module.identity.build_id();
  const auto is_that_build = [&](const std::optional<ElfFile>& file) {
    return file && (build_id.empty() ? file->stamp() == module.identity.stamp : file->build_id() == build_id);
  };
  if (const auto root = module.root.lock()) {
    if (auto file = ElfFile::open(module.files.front(), root); is_that_build(file)) return file;
  }
  for (const fs::path& path : module.files) {
    if (auto file = ElfFile::open(path); is_that_build(file)) return file;
  }
  return std::nullopt;
}

}  // namespace

Stack ProgramSymbols::resolve(std::vector<ReturnAddress> addresses) {
  const auto in_libc = [&](std::size_t from_end) {
    return addresses.size() > from_end &&
           addresses[addresses.size() - from_end].module->name.starts_with("libc.so");
  };
  if (!in_libc(1) && in_libc(2)) addresses.pop_back();  // _start
  while (in_libc(1)) addresses.pop_back();

  Stack stack;
  for (const ReturnAddress& address : addresses) {
    const Stack frames = describe(builds_[{address.module->name, address.module->identity}], address);
    stack.insert(stack.end(), frames.begin(), frames.end());
  }
  return stack;
}

Stack ProgramSymbols::describe(Build& build, const ReturnAddress& address) {
  if (const auto known = build.frames.find(address.offset); known != build.frames.end()) return known->second;
  if (!build.file || !build.file->is_intact()) build.file = open_build(*address.module);
  const Frame bare{.module = address.module->name, .offset = address.offset};
  Stack frames = build.file ? build.file->describe_call(bare) : Stack();
  // What could not be read is not remembered, because that build may come back.
  const bool is_sound = build.file && build.file->is_intact();
  if (!is_sound) frames = {bare};
  if (frames.back().file.empty() && address.module->identity.build_id_size != 0) {
    frames.back().build_id = address.module->identity.build_id();
    frames.back().address = address.offset;
  }
  if (is_sound) build.frames.emplace(address.offset, frames);
  return frames;
}

}  // namespace rdmasan
