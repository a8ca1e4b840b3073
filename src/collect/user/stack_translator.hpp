#pragma once

#include <unordered_map>

#include "collect/user/processes.hpp"
#include "shim/abi/stack_records.hpp"
#include "symbols/program_symbols.hpp"

namespace rdmasan::user {

// Turns the records of stack_records.hpp into symbolised stacks.
class StackTranslator {
 public:
  StackTranslator(Emitter& out, Processes& processes) : out_(out), processes_(processes) {}

  void translate(const shim::Head& head);
  // Returns `none` for an id that the shim has not defined.
  StackId find(std::uint32_t shim_id) const;

 private:
  void on(const shim::ModuleRecord& record);
  void on(const shim::StackRecord& record);

  Emitter& out_;
  Processes& processes_;
  ProgramSymbols symbols_;
  std::unordered_map<std::uint64_t, LoadedModule> modules_;
  std::unordered_map<std::uint32_t, StackId> stacks_;
};

}  // namespace rdmasan::user
