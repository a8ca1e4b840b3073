#include "model/stack.hpp"

#include <algorithm>

#include "model/rdma_core.hpp"
#include "model/verbs_libraries.hpp"

namespace rdmasan {

std::string_view plain_function(std::string_view function) {
  for (const std::string_view suffix : {".isra", ".cold", ".part", ".constprop", ".llvm", ".lto_priv"}) {
    function = function.substr(0, function.find(suffix));
  }
  return function;
}

std::optional<std::size_t> owner_frame(const Stack& stack, std::string_view owner) {
  auto frame = std::find_if(stack.begin(), stack.end(),
                            [&](const Frame& f) { return f.module == owner && !is_inline_verb(f); });
  const bool core_is_built_in = !stack.empty() && stack.front().module == kernel_image;
  if ((frame == stack.end() || owner == kernel_image) && core_is_built_in) {
    frame = std::find_if_not(stack.begin(), stack.end(), is_core_frame);
    if (frame != stack.end() && (frame->module != kernel_image || is_thread_entry(frame->function))) {
      return std::nullopt;
    }
  }
  if (frame == stack.end()) return std::nullopt;
  return frame - stack.begin();
}

}  // namespace rdmasan
