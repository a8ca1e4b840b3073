#include "model/python.hpp"

#include <algorithm>

namespace rdmasan {
namespace {

constexpr auto nowhere = std::string_view::npos;

// Returns the path inside the folder of installed packages, or an empty text if the file is not there.
std::string_view path_in_packages(std::string_view file) {
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/"}) {
    if (const std::size_t at = file.rfind(folder); at != nowhere) return file.substr(at + folder.size());
  }
  return {};
}

// The same for the standard library, which is in a folder such as lib/python3.11 or lib/python311.zip.
std::string_view path_in_standard_library(std::string_view file) {
  if (file.starts_with("<frozen ") && file.find('/') == nowhere) return file;
  if (!path_in_packages(file).empty()) return {};
  for (const std::string_view folder : {"/lib/python3", "/lib64/python3"}) {
    const std::size_t at = file.rfind(folder);
    if (at == nowhere) continue;
    const std::size_t end = file.find_first_not_of(".0123456789tzip", at + folder.size());
    if (end != nowhere && end > at + folder.size() && file[end] == '/') return file.substr(end + 1);
  }
  return {};
}

std::string_view module_of(std::string_view file) {
  for (const std::string_view path : {path_in_packages(file), path_in_standard_library(file)}) {
    if (!path.empty()) return path;
  }
  std::size_t slash = file.rfind('/');
  // Names such as __init__.py say nothing without their folder.
  if (slash != nowhere && slash > 0 && file.substr(slash + 1).starts_with("__"))
    slash = file.rfind('/', slash - 1);
  return slash == nowhere || slash + 1 == file.size() ? file : file.substr(slash + 1);
}

bool has_extension_tag(std::string_view module) {
  return module.find(".cpython-") != nowhere || module.find(".abi3") != nowhere;
}

// Whatever a test leaves is released in these frames, and the script that started them has no part in that.
bool runs_tests(const Frame& frame) {
  return frame.module == "unittest/suite.py" || frame.module.starts_with("_pytest/") ||
         (frame.module == "unittest/case.py" && frame.function == "run");
}

}  // namespace

Frame python_frame(std::string file, std::uint32_t line, std::string function) {
  if (file.empty()) file = "<unknown>";
  std::string module(module_of(file));
  return {
      .function = std::move(function), .module = std::move(module), .file = std::move(file), .line = line};
}

// The module of a native frame is a binary and never its source file, so traces need no flag for this.
bool is_python_frame(const Frame& frame) {
  return frame.offset == 0 && !frame.inlined && !frame.module.empty() && frame.file.ends_with(frame.module) &&
         frame.module == module_of(frame.file);
}

bool is_script_frame(const Frame& frame) {
  return is_python_frame(frame) && path_in_standard_library(frame.file).empty();
}

bool is_foreign_call_glue(std::string_view module) {
  const auto names = {"libffi.so", "libffi-", "_ctypes.", "_cffi_backend."};
  return std::ranges::any_of(names, [&](const char* name) { return module.starts_with(name); });
}

std::optional<std::size_t> script_behind(const Stack& stack, std::size_t caller) {
  if (caller >= stack.size()) return std::nullopt;
  const auto native = stack.begin() + static_cast<std::ptrdiff_t>(caller);
  const auto innermost = std::find_if(native, stack.end(), is_python_frame);
  const auto script = std::find_if(innermost, stack.end(), is_script_frame);
  if (script == stack.end() || std::any_of(innermost, std::next(script), runs_tests)) return std::nullopt;
  if (innermost != native) {
    // An extension's file may have no tag, but the interpreter calls it directly.
    const std::string& module = native->module;
    const bool is_binding = is_foreign_call_glue(module) || has_extension_tag(module) ||
                            (module == std::prev(innermost)->module && !module.starts_with("lib"));
    // What an extension makes while it is being imported is its own.
    if (!is_binding || innermost->file.starts_with("<frozen importlib")) return std::nullopt;
  }
  return script - stack.begin();
}

std::span<const Frame> without_interpreter(const Stack& stack) {
  const auto last = std::find_if(stack.rbegin(), stack.rend(), is_python_frame);
  return {stack.begin(), last == stack.rend() ? stack.end() : last.base()};
}

Stack without_python_frames(Stack stack) {
  std::erase_if(stack, is_python_frame);
  return stack;
}

std::string python_test_in(const Stack& stack) {
  const auto runner = std::ranges::find_if(stack, [](const Frame& frame) {
    return (frame.function == "_callTestMethod" && frame.module.starts_with("unittest/")) ||
           (frame.function == "pytest_pyfunc_call" && frame.module == "_pytest/python.py");
  });
  // A decorator's wrapper may lie between the runner and the test.
  const auto test = std::find_if(std::make_reverse_iterator(runner), stack.rend(), [](const Frame& frame) {
    return frame.function.starts_with("test") && is_script_frame(frame);
  });
  return runner == stack.end() || test == stack.rend() ? "" : test->module + "::" + test->function;
}

}  // namespace rdmasan
