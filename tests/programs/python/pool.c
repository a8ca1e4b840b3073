// A native library that registers memory for itself, as UCX does.
#include "fake/device.h"

__attribute__((noinline)) static void grow_pool(void) {
  if (context == NULL) open_device();
  ibv_reg_mr(pd, memory, sizeof memory, 0);
  __asm__ volatile("");  // no tail call
}

void send_message(void) {
  grow_pool();
  __asm__ volatile("");
}
