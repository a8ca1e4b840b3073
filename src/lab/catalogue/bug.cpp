#include "lab/catalogue/bug.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "lab/catalogue/fields.hpp"
#include "lab/layout.hpp"
#include "lab/step.hpp"

namespace rdmasan::lab {
namespace {

constexpr const char* description = "bug.txt";

void require_inside_source(const Fields& fields, const fs::path& path) {
  if (path.is_relative() && std::find(path.begin(), path.end(), "..") == path.end()) return;
  throw fields.mistake(fmt::format("{} is not a path within the kernel's source", path.string()));
}

std::vector<std::string> paths_of(const Fields& fields, std::string_view key) {
  std::vector<std::string> paths = fields.words(key);
  if (paths.empty() && key != "source") throw fields.mistake(fmt::format("`{}` is missing", key));
  for (const std::string& path : paths) require_inside_source(fields, path);
  return paths;
}

std::vector<Edit> edits_of(const Fields& fields, std::string_view key) {
  std::vector<Edit> edits;
  for (const std::string& value : fields.all(key)) {
    const std::size_t space = value.find(' ');
    if (space == std::string::npos) throw fields.mistake(fmt::format("`{}` is FILE EXPRESSION", key));
    edits.push_back({value.substr(0, space), std::string(trim(std::string_view(value).substr(space)))});
    require_inside_source(fields, edits.back().file);
  }
  return edits;
}

}  // namespace

std::vector<Edit> Bug::edits(bool control) const {
  std::vector<Edit> all = shared_edits;
  const std::vector<Edit>& own = control ? control_edits : bug_edits;
  all.insert(all.end(), own.begin(), own.end());
  return all;
}

Bug parse_bug(std::string_view text, const fs::path& folder) {
  const Fields fields(text, folder / description,
                      {"summary", "upstream-fix", "kernel", "scenario", "fail", "source", "module", "edit",
                       "shared-edit", "control-edit"});
  Bug bug{.name = folder.filename(),
          .folder = folder,
          .summary = fields.required("summary"),
          .upstream_fix = fields.optional("upstream-fix"),
          .series = fields.required("kernel"),
          .scenario = fields.required("scenario"),
          .fault = fields.optional("fail"),
          .sources = paths_of(fields, "source"),
          .modules = paths_of(fields, "module"),
          .shared_edits = edits_of(fields, "shared-edit"),
          .bug_edits = edits_of(fields, "edit"),
          .control_edits = edits_of(fields, "control-edit")};
  // With no source of the kernel, it is only a module of its own. A protocol is built, and has no control.
  const bool is_protocol = folder.parent_path().filename() == "protocols";
  if (!bug.sources.empty() && !is_protocol && bug.bug_edits.empty() && bug.control_edits.empty()) {
    throw fields.mistake("with no `edit` or `control-edit`, the bug is the same as its control");
  }
  return bug;
}

std::vector<Bug> all_bugs() {
  std::vector<Bug> bugs;
  for (const fs::directory_entry& folder : fs::directory_iterator(data_folder() / "bugs")) {
    if (folder.is_directory()) bugs.push_back(parse_bug(read_file(folder.path() / description), folder));
  }
  std::ranges::sort(bugs, [](const Bug& a, const Bug& b) { return a.name < b.name; });
  return bugs;
}

Bug find_bug(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    const auto text = try_read_file(fs::path(name) / description);
    if (text) return parse_bug(*text, fs::canonical(name));
  }
  std::vector<std::string> names;
  for (const Bug& bug : all_bugs()) {
    if (bug.name == name) return bug;
    names.push_back(bug.name);
  }
  throw Failure(
      fmt::format("there is no bug `{}`", printable(name)),
      fmt::format("choose one of {}, or give the path of a folder with a bug.txt", join(names, ", ")),
      exit_code::usage);
}

void apply_edit(const Edit& edit, const fs::path& source) {
  const std::string remedy = "bring the edit in bug.txt up to date with this kernel's source";
  const fs::path file = source / edit.file;
  const std::optional<std::string> before = try_read_file(file);
  if (!before) {
    throw Failure(fmt::format("an edit no longer applies: {} is not in the bug's source", edit.file.string()),
                  remedy);
  }
  run_step({.argv = {required_program("sed", "sed"), "-E", "-i", "-e", edit.expression, file}},
           "edit " + edit.file.string(), remedy);
  if (read_file(file) != *before) return;
  throw Failure(fmt::format("an edit no longer applies: `{}` changes nothing in {}", edit.expression,
                            edit.file.string()),
                remedy);
}

}  // namespace rdmasan::lab
