#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/files.hpp"
#include "model/stack.hpp"

struct Dwfl;
struct Dwfl_Module;

namespace rdmasan {

using Stamps = std::map<std::string, std::array<std::int64_t, 4>>;  // by path: see `stamp_of`

// The symbols and debug information of one program, library or kernel module.
class ElfFile {
 public:
  static std::optional<ElfFile> open(const fs::path& path);

  std::string build_id() const;  // raw bytes
  bool has_lines() const;
  // False once the file, or its debug file, has been written over. What was read from it since is not to be
  // trusted, and it must not be read again.
  bool is_intact() const;
  // The size distinguishes static functions of one name, and catches most files of another build.
  std::optional<std::uint64_t> address_of(const std::string& function, std::uint64_t size);

  // `frame` with its file and line, after the frames that were inlined into it at `address`.
  Stack expand(const Frame& frame, std::uint64_t address) const;

  // The same for a return address, which `bare.offset` gives as a place in the file's own address space.
  Stack describe_call(Frame bare) const;

 private:
  struct Function {
    std::uint64_t address;
    std::uint64_t size;
    bool ends_section;
  };

  ElfFile() = default;

  std::shared_ptr<Stamps> stamps_ = std::make_shared<Stamps>();
  std::shared_ptr<Dwfl> session_;
  Dwfl_Module* module_ = nullptr;
  std::multimap<std::string_view, Function> functions_;
};

}  // namespace rdmasan
