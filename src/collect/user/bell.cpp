#include "collect/user/bell.hpp"

#include <utility>

namespace rdmasan::user {

Bell::Bell(shim::Shared& shared, pid_t sweep)
    : shared_(shared), thread_([&shared, sweep](const std::stop_token& stop) {
        // The limit ends the thread even if a program has overwritten the count.
        constexpr timespec limit{.tv_sec = 1};
        for (std::uint32_t heard = 0; !stop.stop_requested();) {
          ::syscall(SYS_futex, &shared.bell, FUTEX_WAIT, heard, &limit);
          const std::uint32_t rings = shared.bell.load();
          if (std::exchange(heard, rings) == rings || stop.stop_requested()) continue;
          if (sweep != 0 && shared.wants_peer_dead.exchange(false)) ::kill(sweep, shim::peer_death_signal);
          ::kill(::getpid(), signal);
        }
      }) {}

Bell::~Bell() {
  shared_.is_closed.store(true);
  thread_.request_stop();
  shared_.ring_bell();
}

}  // namespace rdmasan::user
