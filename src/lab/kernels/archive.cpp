#include "lab/kernels/archive.hpp"

#include <fmt/core.h>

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
  const auto set = [&](const std::string& name, const std::string& value) {
    argv.insert(argv.end(), {"-o", name + '=' + value});
  };
  if (is_updated_ || has_own_sources()) {
    set("Dir::State::Lists", state_folder() / "lists");
    set("Dir::Cache", state_folder());
  }
  if (has_own_sources()) {
    set("Dir::Etc::SourceList", state_folder() / "sources.list");
    for (const char* part :
         {"Etc::SourceParts", "Etc::Preferences", "Etc::PreferencesParts", "State::status"})
      set(std::string("Dir::") + part, "/dev/null");
    set("APT::Default-Release", "");
    set("Dir::Cache::pkgcache", "pkgcache.bin");     // the lists take seconds to parse
    set("Acquire::AllowReleaseInfoChange", "true");  // each release moves the names of the suites on
  }
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  return argv;
}

bool Archive::with_current_lists(const std::function<bool()>& attempt) {
  if (attempt()) return true;
  if (is_updated_) return false;
  is_updated_ = true;
  {
    const UniqueFd held = cache_.lock("apt");
    fs::create_directories(state_folder() / "lists/partial");
    say("fetching current package lists into the cache");
    // The status is ignored: one unreachable third-party source does not matter if Debian's answered.
    show_step({.argv = apt("apt-get", {"update"})});
  }
  return attempt();
}

std::string Archive::mirror_of(const std::string& label) const {
  const Captured found = try_step({.argv = apt("apt-get", {"indextargets", "--format", "$(REPO_URI)",
                                                           "Origin: Debian", "Label: " + label})});
  return found.status.ok() ? found.output.substr(0, found.output.find('\n')) : "";
}

Archive Archive::with_sources(const std::string& name, const Names& suites, const Names& security_suites) {
  Archive other(cache_);
  other.sources_name_ = name;
  if (fs::exists(other.state_folder() / "sources.list")) return other;
  if (!with_current_lists([&] { return !mirror_of("Debian").empty(); }))
    throw DownloadFailure("the package lists of Debian's other suites");
  std::string sources;
  const auto add = [&](const std::string& mirror, const Names& names) {
    if (mirror.empty()) return;
    for (const std::string& suite : names)
      sources += fmt::format("deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] {} {} main\n",
                             mirror, suite);
  };
  add(mirror_of("Debian"), suites);
  add(mirror_of("Debian-Security"), security_suites);
  fs::create_directories(other.state_folder() / "lists/partial");
  replace_file(other.state_folder() / "sources.list", sources);
  return other;
}

Archive Archive::all_suites() {
  return with_sources("suites",
                      {"oldoldstable", "oldstable", "stable", "stable-backports", "testing", "unstable"}, {});
}

Archive Archive::release(const std::string& codename) {
  return with_sources(codename, {codename}, {codename + "-security"});
}

Archive::Names Archive::names_starting_with(const std::string& prefix) const {
  const Captured listed = try_step({.argv = apt("apt-cache", {"pkgnames", prefix})});
  Names names;
  for (const std::string_view line : split(listed.output, '\n')) {
    if (line.starts_with(prefix)) names.emplace_back(line);
  }
  return names;
}

Archive::Names Archive::closure_of(const Names& names) const {
  Names arguments = {"depends", "--recurse", "--important"};
  arguments.insert(arguments.end(), names.begin(), names.end());
  const Captured tree = try_step({.argv = apt("apt-cache", arguments)});
  Names closure;
  // A package's dependencies are indented below it, and a virtual package is in angle brackets.
  for (const std::string_view line : split(tree.output, '\n')) {
    if (!line.empty() && line.find_first_of(" <:") == line.npos) closure.emplace_back(line);
  }
  return closure;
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
  for (const fs::directory_entry& file : fs::directory_iterator(downloads.path())) extract_deb(file, root);
  return true;
}

void extract_deb(const fs::path& file, const fs::path& root) {
  run_step({.argv = {required_program("dpkg-deb", "dpkg"), "--extract", file, root}},
           "unpack " + file.filename().string(),
           "check that it is a whole Debian package, and that the cache has room");
}

}  // namespace rdmasan::lab
