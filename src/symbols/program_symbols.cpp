#include "symbols/program_symbols.hpp"

namespace rdmasan {

Stack ProgramSymbols::resolve(std::vector<ReturnAddress> addresses) {
  const auto in_libc = [&](std::size_t from_end) {
    return addresses.size() > from_end &&
           addresses[addresses.size() - from_end].module.starts_with("libc.so");
  };
  if (!in_libc(1) && in_libc(2)) addresses.pop_back();  // _start
  while (in_libc(1)) addresses.pop_back();

  Stack stack;
  for (const ReturnAddress& address : addresses) {
    const auto [entry, is_new] = frames_.try_emplace({address.file, address.offset});
    if (is_new) {
      const auto [file, is_new_file] = files_.try_emplace(address.file);
      if (is_new_file && !address.file.empty()) file->second = ElfFile::open(address.file);
      const Frame bare{.module = address.module, .offset = address.offset};
      entry->second = file->second ? file->second->describe_call(bare) : Stack{bare};
    }
    stack.insert(stack.end(), entry->second.begin(), entry->second.end());
  }
  return stack;
}

}  // namespace rdmasan
