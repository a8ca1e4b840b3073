// Two ranks exchange blocks, so that each of them both sends and receives.
#include <mpi.h>

#include "churn.h"

static unsigned char inbox[BLOCK_SIZE];

// MPI's default error handler ends the job, so no result needs a check.
int main(int argc, char** argv) {
  unmap_blocks_on_free();
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int peer = 1 - rank;

  for (int round = 1; round <= ROUNDS; round++) {
    void* block = block_of(round);
    // The ranks take turns, because a race to connect would make the findings differ from run to run.
    if (rank == 0) MPI_Send(block, BLOCK_SIZE, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    MPI_Recv(inbox, BLOCK_SIZE, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(block, BLOCK_SIZE, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    print_received(inbox);
    release_block(block, round);
  }

  MPI_Finalize();
}
