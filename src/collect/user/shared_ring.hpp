#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/unique_fd.hpp"
#include "shim/abi/protocol.hpp"

namespace rdmasan::user {

// The reader's end of the memory that the shims write to. It has no name in any file system, so only its
// owner can open it or hand it over, and nothing is left behind.
class SharedRing {
 public:
  SharedRing();

  std::string path() const;
  int descriptor() const { return file_.get(); }
  shim::Shared& shared() const { return *shared_; }

  // Passes on the records that are there now. Returns false, and empties the ring, if it was overwritten.
  [[nodiscard]] bool drain(const std::function<void(const shim::Head&)>& reader);

 private:
  void copy(std::uint64_t position, std::span<char> to) const;

  UniqueFd file_;
  std::unique_ptr<shim::Shared, void (*)(shim::Shared*)> shared_;
  std::uint64_t tail_ = 0;  // a private copy, because a program could overwrite the shared one
};

}  // namespace rdmasan::user
