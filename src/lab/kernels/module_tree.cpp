#include "lab/kernels/module_tree.hpp"

#include <fmt/core.h>

#include <map>

#include "base/failure.hpp"
#include "base/module_index.hpp"
#include "base/text.hpp"
#include "lab/step.hpp"

namespace rdmasan::lab {
namespace {

using Modules = std::map<std::string, fs::path>;  // by name

std::vector<std::string> lines_of(const fs::path& file) {
  const std::string text = try_read_file(file).value_or("");
  const std::vector<std::string_view> lines = split(text, '\n');
  return {lines.begin(), lines.end()};
}

// Paths are relative to Kernel::modules.
Modules stock_modules(const Kernel& kernel) {
  Modules modules;
  for (const std::string& line : lines_of(kernel.modules / "modules.order")) {
    // Since 6.2 a tree lists the objects, and Debian's 6.12 compresses the files.
    for (const char* extension : {".ko", ".ko.xz", ".ko.zst", ".ko.gz"}) {
      const fs::path file = fs::path(line).replace_extension(extension);
      if (!fs::exists(kernel.modules / file)) continue;
      modules.emplace(module_name(file), file);
      break;
    }
  }
  return modules;
}

void check_vermagic(const fs::path& file, const Kernel& kernel, const Modules& stock) {
  const std::string found = module_field(file, "vermagic");
  if (found.empty())
    throw Failure(file.string() + " is not a kernel module", "give --module a .ko file", exit_code::usage);
  const std::string wanted =
      stock.empty() ? kernel.release : module_field(kernel.modules / stock.begin()->second, "vermagic");
  if (stock.empty() ? found.starts_with(wanted + " ") : found == wanted) return;
  throw Failure(fmt::format("{} was built for another kernel: its vermagic is `{}`, and the guest needs `{}`",
                            file.string(), printable(trim(found)), trim(wanted)),
                "rebuild it against this kernel, or choose its own with --kernel", exit_code::usage);
}

Modules checked(const std::vector<fs::path>& replacements, const Kernel& kernel, const Modules& stock) {
  Modules modules;
  for (const fs::path& given : replacements) {
    const fs::path file = fs::absolute(given);
    check_vermagic(file, kernel, stock);
    const std::string name = module_field(file, "name");
    for (const std::string& line : lines_of(kernel.modules / "modules.builtin")) {
      if (module_name(line) != name) continue;
      throw Failure(fmt::format("{} is built into this kernel, so {} cannot replace it", name, file.string()),
                    "configure it as a module, or rebuild the kernel with your change", exit_code::usage);
    }
    modules[name] = file;
  }
  return modules;
}

// Debian's paths start with kernel/ and a tree's do not.
fs::path installed_path(const Kernel& kernel, const fs::path& file) {
  return kernel.tree.empty() ? file : "kernel" / file;
}

// The stock module's own place, but compressed only if the replacement is.
fs::path place_for(const std::string& name, const fs::path& file, const Kernel& kernel,
                   const Modules& stock) {
  const auto replaced = stock.find(name);
  std::string place =
      replaced == stock.end() ? fs::path("extra") / (name + ".ko") : installed_path(kernel, replaced->second);
  place.erase(place.rfind(".ko"));
  return place + (file.stem().extension() == ".ko" ? ".ko" + file.extension().string() : ".ko");
}

void fill(const fs::path& root, const Kernel& kernel, const std::vector<fs::path>& replacements) {
  const Modules stock = stock_modules(kernel);
  const Modules own = checked(replacements, kernel, stock);
  const fs::path folder = root / "lib/modules" / kernel.release;
  fs::create_directories(folder);
  for (const auto& [name, file] : stock) {
    if (own.contains(name)) continue;
    const fs::path link = folder / installed_path(kernel, file);
    fs::create_directories(link.parent_path());
    fs::create_symlink(kernel.modules / file, link);
  }
  for (const auto& [name, file] : own) {
    const fs::path copy = folder / place_for(name, file, kernel, stock);
    fs::create_directories(copy.parent_path());
    fs::copy_file(file, copy);
  }
  for (const char* list : {"modules.order", "modules.builtin", "modules.builtin.modinfo"}) {
    replace_file(folder / list, try_read_file(kernel.modules / list).value_or(""));
  }
  if (!kernel.tree.empty()) fs::create_directory_symlink(kernel.tree, folder / "build");
  if (kernel.tree.empty()) say("indexing the modules of " + kernel.release);
  run_step({.argv = {required_program("depmod", "kmod"), "-b", root, kernel.release}}, "index the modules",
           "check that they all come from one build");
}

std::string identity(const Kernel& kernel, const std::vector<fs::path>& replacements) {
  std::vector<std::string> parts = {kernel.modules, kernel.release, kernel.package_version};
  if (kernel.package_version.empty()) {
    parts.push_back(try_read_file(kernel.modules / "modules.builtin").value_or(""));
    for (const auto& [name, file] : stock_modules(kernel)) {
      const auto changed = fs::last_write_time(kernel.modules / file).time_since_epoch().count();
      parts.push_back(fmt::format("{} {}", file.string(), changed));
    }
  }
  for (const fs::path& file : replacements) parts.push_back(read_file(file));
  return digest(parts);
}

}  // namespace

fs::path module_tree(const Kernel& kernel, const std::vector<fs::path>& replacements, const Cache& cache) {
  const fs::path root = cache.entry("modules-" + identity(kernel, replacements), [&](const fs::path& draft) {
    // Every rebuild of a developer's module makes another tree.
    cache.drop_unused("modules-", std::chrono::days(7));
    fill(draft, kernel, replacements);
  });
  return root / "lib/modules" / kernel.release;
}

}  // namespace rdmasan::lab
