#include "model/stack.hpp"

#include <algorithm>

#include "model/kernel_names.hpp"
#include "model/python.hpp"
#include "model/verbs_libraries.hpp"

namespace rdmasan {

std::string_view plain_function(std::string_view function) {
  if (function.find('.') == function.npos) return function;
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
  const std::span<const Frame> frames = without_interpreter(stack);
  const bool has_python = !frames.empty() && is_python_frame(frames.back());
  // Where a script is the owner, the functions of its binding do not count.
  const std::size_t first =
      has_python ? owner_frame(stack, user_owner(stack, Resource::unknown)).value_or(0) : 0;
  std::size_t size = 0, last_counted = 0;
  for (int wanted = functions; size < frames.size() && wanted > 0; ++size) {
    const Frame& frame = frames[size];
    const bool is_library = is_verbs_library(frame.module) || is_runtime_library(frame.module) ||
                            is_core_frame(frame) || is_header_frame(frame);
    const bool is_python_library = has_python && (size < first || is_foreign_call_glue(frame.module) ||
                                                  (is_python_frame(frame) && !is_script_frame(frame)));
    if (frame.inlined || is_library || is_python_library) continue;
    --wanted;
    last_counted = size;
  }
  return {stack.data(), has_python && last_counted > 0 ? last_counted + 1 : size};
}

}  // namespace rdmasan
