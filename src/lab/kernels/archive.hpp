#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/failure.hpp"
#include "lab/kernels/cache.hpp"

namespace rdmasan::lab {

struct Package {
  std::string name;
  std::string version;
  std::vector<std::string> depends;  // names; of alternatives, the first
};

// Reads the first record that `apt-cache show` prints.
std::optional<Package> parse_package(std::string_view record);

// Debian's packages through the host's apt sources, without root and without installing anything.
class Archive {
 public:
  using Names = std::vector<std::string>;  // NAME or NAME=VERSION

  explicit Archive(const Cache& cache) : cache_(cache) {}
  static bool available();
  // These return an archive of all of Debian's suites, or of one release with its security updates, from the
  // host's mirrors. It knows nothing of what is installed.
  Archive all_suites();
  Archive release(const std::string& codename);

  // Calls `attempt`. If it fails the host's package lists may be absent or stale, so it gets a second call
  // with fresh lists of our own.
  bool with_current_lists(const std::function<bool()>& attempt);

  std::optional<Package> find(const std::string& name) const;
  Names names_starting_with(const std::string& prefix) const;
  // Returns these packages and all that they depend on, directly or not.
  Names closure_of(const Names& names) const;
  // Returns what installing these would add to the host.
  std::optional<Names> lacking_for(const Names& names) const;
  // Downloads the packages and unpacks them into `root`. False if they cannot be downloaded.
  bool unpack(const Names& names, const fs::path& root) const;

 private:
  std::vector<std::string> apt(std::string_view program, const std::vector<std::string>& arguments) const;

  // Returns the address of the host's source with this label, or nothing if the host has none.
  std::string mirror_of(const std::string& label) const;
  Archive with_sources(const std::string& name, const Names& suites, const Names& security_suites);

  bool has_own_sources() const { return !sources_name_.empty(); }
  fs::path state_folder() const {
    return cache_.folder() / (has_own_sources() ? "apt-" + sources_name_ : "apt");
  }

  const Cache& cache_;
  std::string sources_name_;  // empty for the host's sources
  bool is_updated_ = false;
};

void extract_deb(const fs::path& file, const fs::path& root);

struct DownloadFailure : Failure {
  explicit DownloadFailure(const std::string& what)
      : Failure("cannot download " + what,
                "check the network, and that apt's sources include Debian's main") {}
};

}  // namespace rdmasan::lab
