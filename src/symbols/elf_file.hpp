#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/files.hpp"
#include "model/stack.hpp"

struct Dwfl;
struct Dwfl_Module;

namespace rdmasan {

// The symbols and debug information of one program, library or kernel module.
class ElfFile {
 public:
  static std::optional<ElfFile> open(const fs::path& path);

  std::string build_id() const;  // raw bytes
  bool has_lines() const;
  // The size tells apart static functions of one name, and catches most files of another build.
  std::optional<std::uint64_t> address_of(const std::string& function, std::uint64_t size);

  // `frame` with its file and line, after the frames that were inlined into it at `address`.
  Stack expand(const Frame& frame, std::uint64_t address) const;

  // The same for a return address, which `bare.offset` gives as a place in the file's own address space.
  Stack describe_call(Frame bare) const;

 private:
  ElfFile() = default;

  std::shared_ptr<Dwfl> session_;
  Dwfl_Module* module_ = nullptr;
  std::map<std::pair<std::string_view, std::uint64_t>, std::optional<std::uint64_t>> functions_;
};

}  // namespace rdmasan
