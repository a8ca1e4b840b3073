// Forks while it has an MR. It is linked to holds_lock.c.
#include <sys/wait.h>

#include "device.h"

int main(void) {
  open_device();
  struct ibv_mr* mr = ibv_reg_mr(pd, memory, sizeof memory, 0);
  if (fork() == 0) _exit(0);
  wait(NULL);
  ibv_dereg_mr(mr);
  close_device();
}
