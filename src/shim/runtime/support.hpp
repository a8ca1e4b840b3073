#pragma once

#include <pthread.h>
#include <sched.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <utility>

// The primitives of the shim, which cannot link the C++ runtime or use the heap.
namespace rdmasan::shim {

using Word = std::uintptr_t;
using Arguments = std::array<Word, 6>;
using AnyFunction = Word (*)(Word, Word, Word, Word, Word, Word);

inline constexpr auto relaxed = std::memory_order_relaxed;

template <class T>
T* as(Word word) {
  return reinterpret_cast<T*>(word);
}

inline Word word(const void* pointer) { return reinterpret_cast<Word>(pointer); }

inline std::uint64_t hash_of(std::uint64_t key) { return key * 0x9e3779b97f4a7c15; }

// Copies as much of `text` as fits. `to` must be all zeroes, so that the copy is terminated.
template <std::size_t size>
void copy_text(std::array<char, size>& to, const char* text) {
  std::memcpy(to.data(), text, ::strnlen(text, size - 1));
}

// The program must see the errno of its own call, not of our bookkeeping.
class KeepErrno {
 public:
  KeepErrno() = default;
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

// Programs cancel their event threads, and a thread that died holding a lock of ours would hang the rest.
class NoCancel {
 public:
  NoCancel() { ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  NoCancel(const NoCancel&) = delete;
  NoCancel& operator=(const NoCancel&) = delete;
  ~NoCancel() { ::pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = 0;
};

class SpinLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) ::sched_yield();
  }
  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_{};
};

// The locks of the shim's tables. A thread that needs two takes them in this order, as does a fork.
alignas(64) inline constinit SpinLock queues_lock, regions_lock, contexts_lock, handles_lock, stacks_lock;
inline constexpr std::array table_locks{&queues_lock, &regions_lock, &contexts_lock, &handles_lock,
                                        &stacks_lock};

// Returns zeroed memory from the kernel, or null. Tables never unmap it, so a late reader is safe. malloc is
// avoided because it would change the program's heap and hide its leaks from LeakSanitizer.
void* map_memory(std::size_t size);

// Returns false if the address is unmapped, only reserved, or in the memory of a device.
bool has_ordinary_page(Word address);

// The fields that a Pool and an Index need in their items.
template <class T>
struct Node {
  std::atomic<std::uint64_t> key;
  std::atomic<T*> next;
};

// Allocates nodes whose memory is never reused for another type. The caller provides the lock.
template <class T>
class Pool {
 public:
  T* take() {
    if (spare_ != nullptr) return std::exchange(spare_, spare_->next.load(relaxed));
    if (left_ == 0) {
      fresh_ = static_cast<T*>(map_memory(batch * sizeof(T)));
      if (fresh_ == nullptr) return nullptr;
      left_ = batch;
    }
    --left_;
    return fresh_++;
  }
  // A reader of an Index that follows `next` into the spare list finds no key there, and tries again.
  void give(T* item) {
    item->key.store(0, relaxed);
    item->next.store(std::exchange(spare_, item), std::memory_order_release);
  }

 private:
  static constexpr std::size_t batch = 512;
  T* spare_ = nullptr;
  T* fresh_ = nullptr;
  std::size_t left_ = 0;
};

}  // namespace rdmasan::shim
