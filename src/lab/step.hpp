#pragma once

#include <string>
#include <string_view>

#include "base/subprocess.hpp"

// Running the host programs that prepare a guest.
namespace rdmasan::lab {

// The program's path. Its absence is our failure (125), not a COMMAND that was not found (127).
fs::path required_program(std::string_view name, std::string_view package);

// Runs it in the C locale, and off the user's stdin, which belongs to the guest.
Captured try_step(Launch launch);
// Its output. A failure reads "cannot <action>", with the end of that output.
std::string run_step(const Launch& launch, std::string_view action, const std::string& remedy);
// For a step that shows its own progress, which goes to stderr.
bool show_step(Launch launch);

// Indented, and safe to print.
std::string last_lines(std::string_view text, std::size_t count);

}  // namespace rdmasan::lab
