#pragma once

#include "model/finding.hpp"

namespace rdmasan {

// A note. Its owner is the innermost code outside the libraries that only noticed.
Finding describe_crash(int signal, const Stack& stack);

}  // namespace rdmasan
