#pragma once

#include <cstring>
#include <string>

#include "shim/abi/protocol.hpp"

namespace rdmasan::user {

// Every kind of record begins with its head.
template <class Whole>
const Whole& whole(const shim::Head& head) {
  return reinterpret_cast<const Whole&>(head);
}

template <std::size_t size>
std::string text_of(const std::array<char, size>& text) {
  return {text.data(), ::strnlen(text.data(), size)};
}

}  // namespace rdmasan::user
