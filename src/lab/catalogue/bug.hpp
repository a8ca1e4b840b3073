#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"

namespace rdmasan::lab {

struct Edit {
  fs::path file;           // within the kernel's source
  std::string expression;  // for `sed -E`
  bool operator==(const Edit&) const = default;
};

// A folder with a bug.txt, and the source of any module of our own that the bug needs.
struct Bug {
  std::string name;
  fs::path folder;
  std::string summary;
  std::string upstream_fix;
  std::string series;  // of the Debian kernel that it runs on by default, such as 6.1
  std::string scenario;
  std::string fault;                 // the value of --fail that goes with the scenario, if one does
  std::vector<std::string> sources;  // folders and files of the kernel's source
  std::vector<std::string> modules;  // paths of the .ko files to build
  std::vector<Edit> shared_edits, bug_edits, control_edits;

  std::vector<Edit> edits(bool control) const;
};

Bug parse_bug(std::string_view text, const fs::path& folder);
std::vector<Bug> all_bugs();
// A name with a slash is the path of the user's own folder.
Bug find_bug(const std::string& name);

// Throws unless it changes the file.
void apply_edit(const Edit& edit, const fs::path& source);

}  // namespace rdmasan::lab
