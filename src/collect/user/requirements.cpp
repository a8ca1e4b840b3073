#include "collect/user/requirements.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <memory>

#include "base/files.hpp"
#include "base/proc.hpp"
#include "base/text.hpp"
#include "cpu_code.hpp"
#include "model/holdings.hpp"
#include "model/verb_failures.hpp"

namespace rdmasan::user {

std::vector<Prerequisite> prerequisites() {
  const std::unique_ptr<void, int (*)(void*)> unwinder(::dlopen("libunwind.so.8", RTLD_LAZY), ::dlclose);
  std::error_code error;
  const bool has_device = !fs::is_empty("/sys/class/infiniband", error) && !error;
  const std::uint64_t memlock = memlock_limit_of(::getpid()).value_or(unlimited);
  // Distributions give 64 KiB, 8 MiB or an eighth of the memory. Only the last is enough for common programs.
  const bool may_lock = memlock >= std::uint64_t{256} << 20;
  const std::string limit = memlock == unlimited ? "unlimited" : size_text(memlock);
  std::vector<Prerequisite> list{
      {.name = "memlock",
       .met = may_lock,
       .required = false,
       .detail = may_lock ? limit
                          : fmt::format("only {} can be registered without root; {}", limit, memlock_remedy)},
      {.name = "libunwind",
       .met = unwinder != nullptr,
       .required = false,
       .detail = unwinder ? "libunwind.so.8" : "stacks are slower to take; install libunwind8"},
      {.name = "an RDMA device",
       .met = has_device,
       .detail = has_device ? "/sys/class/infiniband" : "use `rdmasan lab -- rdmasan run -- PROGRAM`"}};
  std::erase_if(list,
                [](const Prerequisite& one) { return one.name == "libunwind" && !cpu::suits_libunwind; });
  return list;
}

}  // namespace rdmasan::user
