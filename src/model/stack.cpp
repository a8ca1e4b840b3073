#include "model/stack.hpp"

#include <algorithm>

#include "model/kernel_names.hpp"
#include "model/verbs_libraries.hpp"

namespace rdmasan {

std::string_view plain_function(std::string_view function) {
  for (const std::string_view suffix : {".isra", ".cold", ".part", ".constprop", ".llvm", ".lto_priv"}) {
    function = function.substr(0, function.find(suffix));
  }
  return function;
}

bool is_header_frame(const Frame& frame) {
  const auto folders = {"include/rdma/", "include/linux/", "include/c++/"};
  return is_inline_verb(frame) || std::ranges::any_of(folders, [&](const char* folder) {
           return frame.file.find(folder) != std::string::npos;
         });
}

std::optional<std::size_t> owner_frame(const Stack& stack, std::string_view owner,
                                       bool (*is_foreign)(const Frame&)) {
  auto frame =
      std::ranges::find_if(stack, [&](const Frame& f) { return f.module == owner && !is_foreign(f); });
  const bool core_is_built_in = !stack.empty() && stack.front().module == kernel_image;
  if ((frame == stack.end() || owner == kernel_image) && core_is_built_in) {
    frame = std::ranges::find_if_not(stack, is_core_frame);
    if (frame != stack.end() && (frame->module != kernel_image || is_thread_entry(frame->function))) {
      return std::nullopt;
    }
  }
  if (frame == stack.end()) return std::nullopt;
  return frame - stack.begin();
}

std::span<const Frame> site_of(const Stack& stack, int functions) {
  std::size_t size = 0;
  for (int wanted = functions; size < stack.size() && wanted > 0; ++size) {
    const Frame& frame = stack[size];
    const bool is_library = is_verbs_library(frame.module) || is_runtime_library(frame.module) ||
                            is_core_frame(frame) || is_header_frame(frame);
    wanted -= frame.inlined || is_library ? 0 : 1;
  }
  return {stack.data(), size};
}

}  // namespace rdmasan
