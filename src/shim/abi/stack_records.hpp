#pragma once

#include <string_view>

#include "shim/abi/protocol.hpp"
#include "symbols/file_identity.hpp"

// The records that define stacks. A process sends each once, and again after a dlclose. Later records refer
// to it by its id.
namespace rdmasan::shim {

inline constexpr std::size_t max_frames = 48;

struct ModuleRecord {
  Head head{.type = RecordType::module};
  std::uint32_t id = 0;
  FileIdentity identity;
  std::array<char, 256> name{};
  std::array<char, 4096> path{};
};

struct StackRecord {
  struct Address {
    std::uint64_t module;  // 0: code with no file
    std::uint64_t offset;
  };
  Head head{.type = RecordType::stack};
  std::uint32_t id = 0;
  std::uint32_t depth = 0;
  std::uint32_t interpreter = 0;  // the innermost module of the stack that is CPython
  std::array<Address, max_frames> frames{};
};

inline constexpr std::string_view python_frame_start = "  File \"";

// Defines the stack `id` as the stack `inner` with one more Python frame, which called those that it has.
struct PythonFrameRecord {
  Head head{.type = RecordType::python_frame};
  std::uint32_t id = 0;
  std::uint32_t inner = 0;
  // A line of a traceback as faulthandler writes it. The record is cut off where the line ends.
  std::array<char, 6144> text;
};

}  // namespace rdmasan::shim
