#include "lab/kernels/archive.hpp"

#include "base/text.hpp"
#include "lab/layout.hpp"
#include "lab/step.hpp"

namespace rdmasan::lab {
namespace {

std::string first_word(std::string_view text) {
  text = trim(text);
  return std::string(text.substr(0, text.find_first_of(" :(|")));
}

}  // namespace

std::optional<Package> parse_package(std::string_view record) {
  Package package;
  for (const std::string_view line : split(record, '\n')) {
    if (line.empty() && !package.name.empty()) break;
    const std::string_view value = trim(line.substr(line.find(':') + 1));
    if (line.starts_with("Package:")) package.name = value;
    if (line.starts_with("Version:")) package.version = value;
    if (!line.starts_with("Depends:")) continue;
    for (const std::string_view item : split(value, ',')) package.depends.push_back(first_word(item));
  }
  if (package.name.empty() || package.version.empty()) return std::nullopt;
  return package;
}

bool Archive::available() { return find_program("apt-get") && find_program("dpkg-deb"); }

std::vector<std::string> Archive::apt(std::string_view program,
                                      const std::vector<std::string>& arguments) const {
  std::vector<std::string> argv = {required_program(program, "apt"), "-c", data_folder() / "apt.conf"};
  if (own_lists_) {
    argv.insert(argv.end(), {"-o", "Dir::State::Lists=" + (cache_.folder() / "apt/lists").string(), "-o",
                             "Dir::Cache=" + (cache_.folder() / "apt").string()});
  }
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  return argv;
}

bool Archive::with_current_lists(const std::function<bool()>& attempt) {
  if (attempt()) return true;
  if (own_lists_) return false;
  own_lists_ = true;
  {
    const UniqueFd held = cache_.lock("apt");
    fs::create_directories(cache_.folder() / "apt/lists/partial");
    say("fetching current package lists into the cache");
    // The status is ignored: one unreachable third-party source does not matter if Debian's answered.
    show_step({.argv = apt("apt-get", {"update"})});
  }
  return attempt();
}

std::optional<Package> Archive::find(const std::string& name) const {
  const Captured shown = try_step({.argv = apt("apt-cache", {"show", "--no-all-versions", name})});
  return shown.status.ok() ? parse_package(shown.output) : std::nullopt;
}

std::optional<Archive::Names> Archive::lacking_for(const Names& names) const {
  Names arguments = {"install", "--simulate", "--no-install-recommends", "--no-upgrade"};
  arguments.insert(arguments.end(), names.begin(), names.end());
  const Captured plan = try_step({.argv = apt("apt-get", arguments)});
  if (!plan.status.ok()) return std::nullopt;
  constexpr std::string_view install = "Inst ";
  Names lacking;
  for (const std::string_view line : split(plan.output, '\n')) {
    if (!line.starts_with(install)) continue;
    const std::string name = first_word(line.substr(install.size()));
    // An upgrade has the installed version in square brackets here.
    if (!line.substr(install.size() + name.size()).starts_with(" [")) lacking.push_back(name);
  }
  return lacking;
}

bool Archive::unpack(const Names& names, const fs::path& root) const {
  if (names.empty()) return true;
  const TemporaryFolder downloads(root);
  Names arguments = {"download"};
  arguments.insert(arguments.end(), names.begin(), names.end());
  say("downloading " + join(names, ", "));
  if (!show_step({.argv = apt("apt-get", arguments), .folder = downloads.path()})) return false;
  say("unpacking into " + cache_.folder().string());
  for (const fs::directory_entry& file : fs::directory_iterator(downloads.path())) {
    run_step({.argv = {required_program("dpkg-deb", "dpkg"), "--extract", file.path(), root}},
             "unpack " + file.path().filename().string(), "free some space, or move RDMASAN_CACHE");
  }
  return true;
}

}  // namespace rdmasan::lab
