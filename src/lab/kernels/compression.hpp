#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

namespace rdmasan::lab {

// Returns the contents of a module, whether or not its file is compressed.
std::string plain_module(const fs::path& file);

// Returns the kernel inside an image that is compressed as a whole, or that is an EFI program which unpacks
// it. Older versions of QEMU cannot boot those. Returns nothing for any other image.
std::optional<std::string> unwrapped_image(const fs::path& image);

}  // namespace rdmasan::lab
