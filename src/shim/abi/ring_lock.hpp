#pragma once

#include <linux/futex.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>

namespace rdmasan::shim {

// A lock between processes, whose holder may die. A robust mutex alone will not do: it knows its owner by a
// thread id, so a waiter that dies frees it if the owner has the same id in another PID namespace.
// Here each writer takes a seat, and holds a robust mutex that is that seat's alone. The others only read
// whether the kernel has marked it.
class RingLock {
 public:
  using Ticket = std::uint32_t;  // a seat, and how often that has been taken

  RingLock() {
    pthread_mutexattr_t attributes;
    ::pthread_mutexattr_init(&attributes);
    ::pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    ::pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    for (Seat& seat : seats_) ::pthread_mutex_init(&seat.life, &attributes);
    ::pthread_mutexattr_destroy(&attributes);
  }

  // Calls `wait` whenever it must wait, and returns 0 if that returns false.
  Ticket lock(auto&& wait) {
    Ticket ticket = 0;
    while ((ticket = take_seat()) == 0) {
      if (!wait()) return 0;
    }
    for (;;) {
      Ticket holder = holder_.load(std::memory_order_acquire);
      if ((holder == 0 || has_died(seat_of(holder))) && holder_.compare_exchange_strong(holder, ticket)) {
        if (holder != 0) seat_of(holder).is_taken.store(false, std::memory_order_release);
        return ticket;
      }
      if (wait()) continue;
      leave_seat(ticket);
      return 0;
    }
  }

  void unlock(Ticket ticket) {
    holder_.store(0, std::memory_order_release);
    leave_seat(ticket);
  }

 private:
  // A writer that dies while it waits keeps its seat for good, so there are many.
  static constexpr Ticket seat_count = 1024;

  struct alignas(64) Seat {
    pthread_mutex_t life{};
    std::atomic<bool> is_taken{};
    bool holds_life = false;  // not so in a process that has no libpthread
    std::uint16_t uses = 0;
  };

  Seat& seat_of(Ticket ticket) { return seats_[ticket % seat_count]; }

  static bool has_died(const Seat& seat) {
    return (__atomic_load_n(&seat.life.__data.__lock, __ATOMIC_ACQUIRE) & FUTEX_OWNER_DIED) != 0;
  }

  Ticket take_seat() {
    for (Ticket place = 0; place < seat_count; ++place) {
      Seat& seat = seats_[place];
      if (seat.is_taken.load(std::memory_order_relaxed) ||
          seat.is_taken.exchange(true, std::memory_order_acquire))
        continue;
      int result = ::pthread_mutex_trylock(&seat.life);
      if (result == EOWNERDEAD) result = ::pthread_mutex_consistent(&seat.life);
      seat.holds_life = result == 0;
      if (seat.holds_life || !has_died(seat)) return (++seat.uses + 1U) * seat_count + place;
    }
    return 0;
  }

  void leave_seat(Ticket ticket) {
    Seat& seat = seat_of(ticket);
    if (seat.holds_life) ::pthread_mutex_unlock(&seat.life);
    seat.is_taken.store(false, std::memory_order_release);
  }

  std::array<Seat, seat_count> seats_;
  std::atomic<Ticket> holder_{};
};

}  // namespace rdmasan::shim
