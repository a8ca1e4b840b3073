#include "symbols/kernel_symbols.hpp"

#include <elf.h>

#include <cstring>
#include <utility>

#include "base/ascii.hpp"
#include "base/module_index.hpp"

namespace rdmasan {
namespace {

std::string running_build_id(const std::string& module) {
  const auto notes =
      try_read_file(module == kernel_image ? fs::path("/sys/kernel/notes")
                                           : fs::path("/sys/module") / module / "notes/.note.gnu.build-id");
  const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
  for (std::size_t at = 0; notes && at + sizeof(Elf64_Nhdr) <= notes->size();) {
    Elf64_Nhdr note;
    std::memcpy(&note, notes->data() + at, sizeof note);
    const std::size_t name = at + sizeof note;
    const std::size_t contents = name + padded(note.n_namesz);
    if (contents > notes->size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes->compare(name, 3, "GNU") == 0)
      return notes->substr(contents, note.n_descsz);
    at = contents + padded(note.n_descsz);
  }
  return {};
}

}  // namespace

std::optional<KernelFrame> KernelFrame::parse(std::string_view text) {
  const std::size_t plus = text.find("+0x");
  const std::size_t slash = text.find("/0x", plus);
  if (plus == 0 || slash == std::string_view::npos) return std::nullopt;
  KernelFrame frame{std::string(text.substr(0, plus)), std::string(kernel_image)};
  frame.offset = leading_number(text.substr(plus + 3), 16).value_or(0);
  frame.size = leading_number(text.substr(slash + 3), 16).value_or(0);
  if (const std::size_t open = text.find('[', slash); open != std::string_view::npos) {
    frame.module = text.substr(open + 1, text.find_first_of("] ", open) - open - 1);
  }
  return frame;
}

std::vector<KernelFrame> without_tracing(const std::vector<std::string_view>& printed) {
  std::vector<KernelFrame> frames;
  bool after_trampoline = false;
  for (const std::string_view text : printed) {
    auto frame = KernelFrame::parse(text);
    // Trampolines have no name where net.core.bpf_jit_kallsyms is off.
    const bool is_tracing = !frame || frame->function.starts_with("bpf_") ||
                            frame->function.starts_with("__bpf_") ||
                            frame->function.find("rethook") != std::string::npos;
    if (is_tracing) {
      after_trampoline = true;
      continue;
    }
    // A function with an exit probe is called by its own trampoline, so it shows twice.
    const bool repeated = std::exchange(after_trampoline, false) && !frames.empty() &&
                          frames.back().function == frame->function;
    if (repeated || (frames.empty() && frame->function.starts_with("rdma_restrack_"))) continue;
    frames.push_back(std::move(*frame));
  }
  return frames;
}

KernelSymbols::KernelSymbols(std::string release, const std::vector<fs::path>& debug_folders)
    : release_(std::move(release)) {
  const auto index = [&](auto entries) {
    std::error_code error;
    for (; entries != decltype(entries)(); entries.increment(error)) {
      if (fits_any(entries->path().filename().native(), "vmlinux *.ko *.ko.*"))
        users_files_.emplace(module_name(entries->path()), entries->path());
    }
  };
  std::error_code ignored;
  for (const fs::path& folder : debug_folders) {
    index(fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied, ignored));
  }
  index(fs::directory_iterator(".", ignored));  // for `insmod ./mine.ko`
}

Stack KernelSymbols::resolve(const std::vector<KernelFrame>& frames) {
  Stack stack;
  for (const KernelFrame& printed : frames) {
    const Frame frame{.function = printed.function, .module = printed.module, .offset = printed.offset};
    ElfFile* file = debug_file(printed.module);
    const auto start = file != nullptr ? file->address_of(printed.function, printed.size) : std::nullopt;
    // A return address lies just after its call.
    const Stack expanded =
        start && printed.offset > 0 ? file->expand(frame, *start + printed.offset - 1) : Stack{frame};
    stack.insert(stack.end(), expanded.begin(), expanded.end());
  }
  return stack;
}

void KernelSymbols::module_loaded(const std::string& module) {
  const auto known = modules_.find(module);
  if (known == modules_.end()) return;
  const std::string build_id = running_build_id(module);
  if (!build_id.empty() && build_id != known->second.build_id) modules_.erase(known);
}

ElfFile* KernelSymbols::file_of_loaded(const std::string& module) {
  ElfFile* file = debug_file(module);
  const std::string build_id = running_build_id(module);
  return file != nullptr && !build_id.empty() && file->build_id() == build_id ? file : nullptr;
}

ElfFile* KernelSymbols::debug_file(const std::string& module) {
  Module& entry = modules_[module];
  if (entry.file && !entry.file->is_intact()) entry = {};
  if (!std::exchange(entry.searched, true)) {
    entry.build_id = running_build_id(module);  // empty if it is gone again; then function sizes must agree
    for (const fs::path& path : candidates(module)) {
      auto file = ElfFile::open(path);
      if (!file || !(entry.build_id.empty() || file->build_id() == entry.build_id) || !file->has_lines())
        continue;
      entry.file = std::move(file);
      break;
    }
  }
  return entry.file ? &*entry.file : nullptr;
}

std::vector<fs::path> KernelSymbols::candidates(const std::string& module) {
  std::vector<fs::path> paths;
  for (auto [entry, end] = users_files_.equal_range(module); entry != end; ++entry)
    paths.push_back(entry->second);
  const fs::path installed = "/lib/modules/" + release_;
  const fs::path debug = "/usr/lib/debug/lib/modules/" + release_;
  if (module == kernel_image) {
    paths.insert(paths.end(), {debug / kernel_image, "/usr/lib/debug/boot/vmlinux-" + release_,
                               installed / "build" / kernel_image});
    return paths;
  }
  if (const auto files = ModuleIndex(installed).files_of(module); !files.empty()) {
    const std::string file = files.back().lexically_proximate(installed);
    const std::string plain = file.substr(0, file.rfind(".ko")) + ".ko";
    paths.insert(paths.end(), {debug / plain, debug / (plain + ".debug"), installed / plain});
    // A compressed module is worth unpacking only if it is out of tree, because the distribution's are
    // stripped.
    if (plain.starts_with("kernel/")) {
      paths.push_back(installed / "build" / plain.substr(plain.find('/') + 1));
    } else if (file != plain) {
      paths.push_back(files.back());
    }
  }
  return paths;
}

}  // namespace rdmasan
