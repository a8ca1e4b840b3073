#include "collect/user/requirements.hpp"

#include <dlfcn.h>

#include <memory>

#include "base/files.hpp"

namespace rdmasan::user {

std::vector<Prerequisite> prerequisites() {
  const std::unique_ptr<void, int (*)(void*)> unwinder(::dlopen("libunwind.so.8", RTLD_LAZY), ::dlclose);
  std::error_code error;
  const bool has_device = !fs::is_empty("/sys/class/infiniband", error) && !error;
  return {{.name = "libunwind",
           .met = unwinder != nullptr,
           .detail = unwinder ? "libunwind.so.8" : "install libunwind8"},
          {.name = "an RDMA device",
           .met = has_device,
           .detail = has_device ? "/sys/class/infiniband" : "use `rdmasan lab -- rdmasan run -- PROGRAM`"}};
}

}  // namespace rdmasan::user
