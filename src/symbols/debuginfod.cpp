#include "symbols/debuginfod.hpp"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fmt/core.h>

#include <cstdlib>
#include <cstring>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "model/verbs_libraries.hpp"
#include "symbols/elf_file.hpp"

namespace rdmasan {
namespace {

// The library is opened only when it is wanted: with libcurl it brings some thirty others, and every start of
// rdmasan would pay for them.
std::optional<ElfFile> download(const Frame& frame) {
  void* library = ::dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
  if (library == nullptr) {
    say(fmt::format("cannot fetch the symbols of {}; install libdebuginfod1", frame.module));
    return std::nullopt;
  }
  const auto begin = reinterpret_cast<decltype(&debuginfod_begin)>(::dlsym(library, "debuginfod_begin"));
  const auto end = reinterpret_cast<decltype(&debuginfod_end)>(::dlsym(library, "debuginfod_end"));
  const auto find =
      reinterpret_cast<decltype(&debuginfod_find_debuginfo)>(::dlsym(library, "debuginfod_find_debuginfo"));
  const std::unique_ptr<debuginfod_client, decltype(end)> client(begin(), end);
  char* path = nullptr;
  const int fd = client ? find(client.get(), reinterpret_cast<const unsigned char*>(frame.build_id.data()),
                               static_cast<int>(frame.build_id.size()), &path)
                        : -ENOMEM;
  if (fd < 0) {
    say(fmt::format("debuginfod has no symbols for {}: {}", frame.module, std::strerror(-fd)));
    return std::nullopt;
  }
  const UniqueFd cached(fd);
  const std::unique_ptr<char, void (*)(void*)> owner(path, std::free);
  auto file = ElfFile::open(path);
  return file && file->build_id() == frame.build_id ? file : std::nullopt;
}

}  // namespace

void fetch_missing_symbols(Report& report) {
  const char* servers = std::getenv(DEBUGINFOD_URLS_ENV_VAR);
  if (servers == nullptr || trim(servers).empty()) return;
  std::map<std::string, std::optional<ElfFile>> files;  // by build id
  const auto complete = [&](Stack& stack) {
    for (const Frame& frame : std::exchange(stack, {})) {
      // No finding lies in these libraries, so they are not worth a download.
      if (frame.build_id.empty() || is_verbs_library(frame.module) || is_runtime_library(frame.module)) {
        stack.push_back(frame);
        continue;
      }
      const auto [entry, is_new] = files.try_emplace(frame.build_id);
      std::optional<ElfFile>& file = entry->second;
      if (is_new) file = download(frame);
      const Stack frames =
          file ? file->describe_call({.module = frame.module, .offset = frame.address}) : Stack{frame};
      stack.insert(stack.end(), frames.begin(), frames.end());
    }
  };
  for (Finding& finding : report.findings) {
    for (LabelledStack& labelled : finding.stacks) complete(labelled.stack);
    for (CallPath& path : finding.other_paths) complete(path.stack);
  }
}

}  // namespace rdmasan
