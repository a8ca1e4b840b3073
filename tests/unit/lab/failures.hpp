#pragma once

#include <gmock/gmock.h>

#include "base/failure.hpp"

namespace rdmasan::lab {

// Matches a callable that throws a Failure with this exit code, and this text in its cause.
inline auto FailsWith(int code, const std::string& text) {
  return testing::Throws<Failure>(testing::AllOf(
      testing::Property(&Failure::code, code), testing::Property(&Failure::what, testing::HasSubstr(text))));
}

}  // namespace rdmasan::lab
