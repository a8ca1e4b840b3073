#include "collect/user/shared_ring.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>

#include "base/failure.hpp"

namespace rdmasan::user {

using shim::Head;
using shim::ring_size;
using shim::Shared;

SharedRing::SharedRing()
    : file_(::memfd_create("rdmasan", MFD_CLOEXEC | MFD_ALLOW_SEALING)),
      shared_(nullptr, [](Shared* s) { ::munmap(s, sizeof *s); }) {
  const bool made = file_ && ::fchmod(file_.get(), S_IRUSR | S_IWUSR) == 0 &&
                    ::ftruncate(file_.get(), sizeof(Shared)) == 0 &&
                    ::fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
  void* memory =
      made ? ::mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0) : MAP_FAILED;
  if (memory == MAP_FAILED)
    throw system_failure("cannot make shared memory", "check the limits of memory and file size");
  shared_.reset(new (memory) Shared);
  shared_->reader = ::getpid();
  shared_->surroundings = shim::own_surroundings();
}

std::string SharedRing::path() const { return fmt::format("/proc/{}/fd/{}", ::getpid(), file_.get()); }

void SharedRing::copy(std::uint64_t position, std::span<char> to) const {
  const std::size_t place = position % ring_size;
  const std::size_t first = std::min(to.size(), ring_size - place);
  std::memcpy(to.data(), &shared_->ring[place], first);
  std::memcpy(to.data() + first, shared_->ring.data(), to.size() - first);
}

bool SharedRing::drain(const std::function<void(const Head&)>& reader) {
  constexpr std::uint64_t release_step = ring_size / 64;
  const std::uint64_t end = shared_->head.load(std::memory_order_acquire);
  alignas(Head) std::array<char, shim::max_record_size> record{};
  const Head& head = *reinterpret_cast<const Head*>(record.data());
  bool intact = end - tail_ <= ring_size;
  for (std::uint64_t released = tail_; intact && tail_ < end;) {
    copy(tail_, {record.data(), sizeof head});
    const std::size_t size = head.size;
    intact = size >= sizeof head && size <= record.size() && size <= end - tail_;
    if (!intact) break;
    copy(tail_, {record.data(), size});
    intact = static_cast<std::size_t>(head.resource) < resource_count &&
             static_cast<std::size_t>(head.api) < shim::api_rows.size();
    if (!intact) break;
    reader(head);
    tail_ += size;
    if (tail_ - released >= release_step) shared_->tail.store(released = tail_, std::memory_order_release);
  }
  shared_->tail.store(tail_ = end, std::memory_order_release);
  return intact;
}

}  // namespace rdmasan::user
