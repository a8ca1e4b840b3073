#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/stack.hpp"

// A stack's Python frames lie together, just inside its innermost frame of the interpreter. All its native
// frames are kept. docs/python.md says how the owner and the site are chosen.
namespace rdmasan {

// The frame's module is the end of its file's path, such as "train.py" or "unittest/case.py".
Frame python_frame(std::string file, std::uint32_t line, std::string function);
bool is_python_frame(const Frame& frame);

// Matches a Python frame that is not of the standard library.
bool is_script_frame(const Frame& frame);

// Matches libffi and the modules that call through it.
bool is_foreign_call_glue(std::string_view module);

// Returns the Python frame for which the native frame at `caller` acted, or nothing if it acted for itself.
std::optional<std::size_t> script_behind(const Stack& stack, std::size_t caller);

// Returns the frames up to the last Python frame, or all if there is none. The interpreter's frames beyond
// that change as it optimises the script, and say nothing about it.
std::span<const Frame> without_interpreter(const Stack& stack);

Stack without_python_frames(Stack stack);

// Returns the test that unittest or pytest was running, such as "test_mr.py::test_reg_mr", or an empty text.
std::string python_test_in(const Stack& stack);

}  // namespace rdmasan
