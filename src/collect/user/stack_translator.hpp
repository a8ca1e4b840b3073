#pragma once

#include <set>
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
  struct UnderPython {
    Stack frames;
    std::ptrdiff_t interpreter = 0;  // where the Python frames belong
  };
  struct PythonCall {
    std::uint32_t inner = 0;
    const Frame* frame = nullptr;
  };

  void on(const shim::ModuleRecord& record);
  void on(const shim::StackRecord& record);
  void on(const shim::PythonFrameRecord& record);

  Emitter& out_;
  Processes& processes_;
  ProgramSymbols symbols_;
  std::unordered_map<std::uint64_t, LoadedModule> modules_;
  // A stack with Python frames is put together when it is first used, because most are only parts of others.
  mutable std::unordered_map<std::uint32_t, StackId> stacks_;
  std::unordered_map<std::uint32_t, UnderPython> under_python_;
  std::unordered_map<std::uint32_t, PythonCall> python_calls_;
  std::set<Frame> python_frames_;
};

}  // namespace rdmasan::user
