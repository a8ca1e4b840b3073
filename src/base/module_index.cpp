#include "base/module_index.hpp"

#include <libkmod.h>
#include <syslog.h>

#include <algorithm>

namespace rdmasan {
namespace {

using Module = std::shared_ptr<kmod_module>;

std::shared_ptr<kmod_ctx> new_context(const fs::path& folder) {
  std::shared_ptr<kmod_ctx> context(kmod_new(folder.empty() ? nullptr : folder.c_str(), nullptr), kmod_unref);
  kmod_set_log_priority(context.get(), LOG_CRIT);  // the callers report errors
  return context;
}

// Returns null unless the module has a file.
Module find_module(auto lookup, kmod_ctx* context, const std::string& key) {
  kmod_module* found = nullptr;
  if (lookup(context, key.c_str(), &found) != 0) return nullptr;
  const Module module(found, kmod_module_unref);
  return kmod_module_get_path(found) != nullptr ? module : nullptr;
}

}  // namespace

std::string module_name(const fs::path& file) {
  std::string name = file.filename();
  name = name.substr(0, name.find('.'));
  std::ranges::replace(name, '-', '_');
  return name;
}

std::string module_field(const fs::path& file, std::string_view field) {
  const auto context = new_context({});
  const Module module = find_module(kmod_module_new_from_path, context.get(), file);
  kmod_list *list = nullptr, *entry = nullptr;
  if (!module || kmod_module_get_info(module.get(), &list) < 0) return {};
  const std::shared_ptr<kmod_list> owner(list, kmod_module_info_free_list);
  kmod_list_foreach(entry, list) {
    if (kmod_module_info_get_key(entry) == field) return kmod_module_info_get_value(entry);
  }
  return {};
}

ModuleIndex::ModuleIndex(const fs::path& folder) : context_(new_context(folder)) {}

std::vector<fs::path> ModuleIndex::files_of(const std::string& name) const {
  const Module module = find_module(kmod_module_new_from_name, context_.get(), name);
  if (!module) return {};
  const std::shared_ptr<kmod_list> list(kmod_module_get_dependencies(module.get()), kmod_module_unref_list);
  std::vector<fs::path> files;
  kmod_list* entry = nullptr;
  kmod_list_foreach(entry, list.get()) {
    files.emplace_back(kmod_module_get_path(Module(kmod_module_get_module(entry), kmod_module_unref).get()));
  }
  files.emplace_back(kmod_module_get_path(module.get()));
  return files;
}

int ModuleIndex::load(const std::string& name, bool dry_run) const {
  const Module module = find_module(kmod_module_new_from_name, context_.get(), name);
  if (!module) return -ENOENT;
  return kmod_module_probe_insert_module(module.get(), dry_run ? KMOD_PROBE_DRY_RUN : 0, nullptr, nullptr,
                                         nullptr, nullptr);
}

}  // namespace rdmasan
