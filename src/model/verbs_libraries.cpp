#include "model/verbs_libraries.hpp"

#include <algorithm>

#include "base/ascii.hpp"
#include "model/python.hpp"

namespace rdmasan {
namespace {

bool is_verbs(const Frame& frame) { return frame.module.starts_with("libibverbs.so"); }
bool is_cm(const Frame& frame) { return frame.module.starts_with("librdmacm.so"); }

bool is_provider(std::string_view module) {
  const auto providers = {"libmlx4.so", "libmlx5.so", "libefa.so", "libhns.so", "libmana.so"};
  return module.find(".so", module.find("-rdmav")) != std::string_view::npos ||
         std::ranges::any_of(providers, [&](const char* name) { return module.starts_with(name); });
}

// Skips the first frame, which is the call itself, and the frames of libibverbs above it.
Stack::const_iterator first_caller(const Stack& stack) {
  return std::find_if_not(stack.begin() + (stack.empty() ? 0 : 1), stack.end(), is_verbs);
}

}  // namespace

bool is_verbs_library(std::string_view module) {
  return module.starts_with("libibverbs.so") || module.starts_with("librdmacm.so") || is_provider(module);
}

bool is_runtime_library(std::string_view module) {
  const auto runtimes = {"libc.so", "libstdc++.so", "libc++", "libgcc_s.so", "libasan.so", "libtsan.so"};
  return std::ranges::any_of(runtimes, [&](const char* name) { return module.starts_with(name); });
}

bool is_inline_verb(const Frame& frame) {
  return frame.file.ends_with("infiniband/verbs.h") || frame.file.ends_with("rdma/rdma_verbs.h");
}

std::string_view user_owner(const Stack& stack, Resource resource) {
  const auto caller = first_caller(stack);
  if (caller == stack.end()) return {};
  const bool is_shared =
      resource == Resource::context || resource == Resource::pd || resource == Resource::xrcd;
  const auto client =
      std::find_if_not(caller, stack.end(), [](const Frame& f) { return is_verbs(f) || is_cm(f); });
  const auto owner = is_shared || client == stack.end() ? caller : client;
  const auto script =
      is_verbs_library(owner->module) ? std::nullopt : script_behind(stack, owner - stack.begin());
  return script ? stack[*script].module : owner->module;
}

std::string_view crash_owner(const Stack& stack) {
  const auto own = std::ranges::find_if(stack, [](const Frame& frame) {
    return !frame.module.empty() && !is_verbs_library(frame.module) && !is_runtime_library(frame.module);
  });
  if (own == stack.end()) return {};
  // A crash in an extension's own code is not the script's.
  const bool was_passing_on =
      is_python_frame(*own) || is_foreign_call_glue(own->module) ||
      std::any_of(stack.begin(), own, [](const Frame& frame) { return is_verbs_library(frame.module); });
  const auto script = was_passing_on ? script_behind(stack, own - stack.begin()) : std::nullopt;
  return script ? stack[*script].module : own->module;
}

bool made_by_rsockets(const Stack& stack) {
  const auto caller = first_caller(stack);
  const auto client = std::find_if_not(caller, stack.end(), is_cm);
  if (client == caller) return false;
  // The library is stripped, so only its exported names show.
  return fits_any(
      std::prev(client)->function,
      "rsocket rbind rlisten raccept rconnect rshutdown rclose rrecv* rsend* rread* rwrite* rpoll "
      "rselect rsetsockopt rgetsockopt rfcntl riomap riounmap riowrite");
}

}  // namespace rdmasan
