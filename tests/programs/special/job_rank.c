// One rank of a job of four. Ranks 0 and 2 leak a PD and close their device, rank 1 is clean, and rank 3 is
// killed once rdmasan has finished with the others.
#include <signal.h>

#include "rig.h"

int main(void) {
  const int rank = atoi(getenv("OMPI_COMM_WORLD_RANK"));
  struct rig rig = open_rig();
  if (rank == 3) {
    while (access("0.done", F_OK) != 0 || access("1.done", F_OK) != 0 || access("2.done", F_OK) != 0)
      usleep(100000);
    raise(SIGKILL);
  }
  struct ibv_pd* pd = ibv_alloc_pd(rig.context);  // <- created
  if (rank == 1) ibv_dealloc_pd(pd);
  close_rig(&rig);
}
