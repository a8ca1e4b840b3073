#pragma once

#include <deque>

#include "collect/kernel/blocks.hpp"
#include "collect/kernel/loaded_modules.hpp"
#include "collect/kernel/pointer_scan.hpp"

namespace rdmasan::kernel {

// How far the session has come. Until it settles, the memory of loaded modules is simply in use.
enum class Stage : std::uint8_t { running, settling, final };

// Sums the blocks in the BPF map that modules have allocated for themselves, and may have lost.
class ModuleMemory {
 public:
  // A receive that was still posted when its QP was destroyed.
  struct AbandonedReceive {
    std::uint64_t id = 0;  // its wr_id, which usually points into its buffer's descriptor
    StackId qp_created{};
    std::uint64_t outstanding = 0;
    Time destroyed{};
  };

  explicit ModuleMemory(const LoadedModules& modules) : modules_(modules) {}

  void module_unloaded() {
    has_suspects_ = true;
    scanned_.clear();  // the module's own pointers count no longer
  }
  void add(const AbandonedReceive& receive);

  bool has_suspects() const { return has_suspects_; }
  ModuleMemorySnapshot snapshot(const BlockReading& reading, Stage stage, const ReadMemory& read);
  // Says whether the last snapshot left out blocks of an unloaded module that may have been freed unseen.
  bool is_in_doubt() const { return is_in_doubt_; }

 private:
  struct Pointers {
    bool is_referenced = false;
    StackId holder{};
  };
  using Site = std::pair<std::uint64_t, StackId>;  // a module's number and a stack

  std::map<Site, AbandonedReceive> match_receives(const BlockReading& own);
  void scan(const BlockReading& own, const ReadMemory& read);

  const LoadedModules& modules_;
  std::deque<AbandonedReceive> receives_;
  std::map<std::uint64_t, Pointers> scanned_;  // by the block's address
  bool has_suspects_ = false;
  bool is_in_doubt_ = false;
};

}  // namespace rdmasan::kernel
