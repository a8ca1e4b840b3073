#pragma once

#include <map>

#include "model/emitter.hpp"
#include "symbols/imported_calls.hpp"
#include "symbols/kernel_symbols.hpp"

namespace rdmasan::kernel {

// Drives the lab's module that makes a call fail. The module exists only in a guest.
class Injector {
 public:
  // Loads the module, and hooks the functions of the fault table.
  Injector();

  // `fault` is a value of `lab --fail`.
  void arm(const std::string& fault);
  // Emits a FallibleCall for each call that has been counted since.
  void emit_calls(KernelSymbols& symbols, Emitter& out);
  bool has_failed_a_call() const { return has_failed_a_call_; }

 private:
  int write_line(const std::string& line) const;
  const std::vector<ImportedCall>& calls_of(const std::string& module);
  bool is_swept(std::string_view call, const std::string& module);
  void emit_sites_in_file(const std::string& module, Emitter& out);

  UniqueFd control_;
  bool lists_sites_ = false;
  bool has_failed_a_call_ = false;
  std::map<std::string, std::vector<ImportedCall>> calls_;  // by module
};

}  // namespace rdmasan::kernel
