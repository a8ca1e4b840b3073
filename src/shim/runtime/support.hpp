#pragma once

#include <pthread.h>
#include <sched.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <utility>

// The little that the shim would otherwise take from the C++ runtime.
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

inline std::uint64_t scatter(std::uint64_t key) { return key * 0x9e3779b97f4a7c15; }

// Into an array of zeroes.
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

// Programs cancel their event threads, and one that died holding a lock of ours would hang the rest.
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

template <class Lock>
class Locked {
 public:
  explicit Locked(Lock& lock) : lock_(lock) { lock_.lock(); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { lock_.unlock(); }

 private:
  Lock& lock_;
};

// Zeroed memory from the kernel, or null. It is never given back, so a thread that still reads it is safe.
// Not from malloc, which would change the program's heap and hide its leaks from LeakSanitizer.
void* map_memory(std::size_t size);

// Nodes of an Index, which keep their type for good. The caller provides the lock.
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
  // A reader of an Index that follows `next` from here finds no key, and tries again.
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
