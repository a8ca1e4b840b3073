#pragma once

#include <map>
#include <string>
#include <vector>

namespace rdmasan::lab {

class KernelConfig {
 public:
  explicit KernelConfig(std::string_view text);

  // Those of the options, named without CONFIG_, that are neither built in nor modules.
  std::vector<std::string> lacking(const std::vector<std::string>& options) const;
  // Returns the options that are built in or modules.
  std::vector<std::string> options() const;

 private:
  std::map<std::string, std::string> values_;
};

struct Purpose {
  std::string name;  // completes "for ..."
  std::vector<std::string> options;
  bool required = false;
};

// What the lab itself asks of a kernel.
std::vector<Purpose> lab_purposes(bool soft_roce, bool tracing);

// Names every option that is lacking. Throws if a required purpose lacks any.
void check_config(const KernelConfig& config, const std::vector<Purpose>& purposes);

}  // namespace rdmasan::lab
