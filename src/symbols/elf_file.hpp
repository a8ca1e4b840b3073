#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "model/stack.hpp"
#include "symbols/root_folder.hpp"

struct Dwarf;
struct Dwfl;
struct Dwfl_Module;

namespace rdmasan {

// The files that an ElfFile reads: its own, and then those with its debug information.
struct ElfSources {
  fs::path path;  // as the process knows it
  std::weak_ptr<const RootFolder> root;
  std::vector<UniqueFd> held;  // a container's files have no other path than through these
  std::vector<std::pair<fs::path, std::array<std::int64_t, 4>>> stamps;  // see `stamp_of`

  // Returns the path by which we can read the file, or an empty one if the container has no such file.
  fs::path add(const fs::path& file, const RootFolder* container);
};

// The symbols and debug information of one program, library or kernel module.
class ElfFile {
 public:
  // With a root, the path is one in that container, where the debug file is then looked for too.
  static std::optional<ElfFile> open(const fs::path& path,
                                     const std::shared_ptr<const RootFolder>& root = {});

  std::string build_id() const;  // raw bytes
  std::array<std::int64_t, 4> stamp() const { return sources_->stamps.front().second; }
  Dwarf* dwarf() const;  // null if there is no debug information
  bool has_lines() const { return dwarf() != nullptr; }
  std::vector<std::string_view> function_names();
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
  const std::multimap<std::string_view, Function>& functions();

  std::shared_ptr<ElfSources> sources_ = std::make_shared<ElfSources>();
  std::shared_ptr<Dwfl> session_;
  Dwfl_Module* module_ = nullptr;
  std::multimap<std::string_view, Function> functions_;
};

}  // namespace rdmasan
