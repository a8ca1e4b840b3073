// A plugin that leaks a CQ. The build strips it, and keeps its debug information in a separate file.
#include <infiniband/verbs.h>

namespace transport {

[[gnu::always_inline]] inline ibv_cq* make_queue(ibv_context* context) {
  return ibv_create_cq(context, 8, nullptr, nullptr, 0);  // <- created
}

[[gnu::noinline]] ibv_cq* set_up(int device) {
  return make_queue(ibv_open_device(ibv_get_device_list(nullptr)[device]));
}

}  // namespace transport

extern "C" void* start() { return transport::set_up(0); }
