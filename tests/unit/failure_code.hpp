#pragma once

#include <functional>

#include "base/failure.hpp"

namespace rdmasan {

// The exit code that the action fails with: 0 if it does not fail, and -1 if it names no remedy.
inline int failure_code(const std::function<void()>& action) {
  try {
    action();
  } catch (const Failure& failure) {
    return failure.remedy().empty() ? -1 : failure.code();
  }
  return 0;
}

}  // namespace rdmasan
