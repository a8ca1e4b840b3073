// An MR is used after another System V segment has taken the place of its own. The twin attaches the same
// segment again.
// expect: error stale-mr mr
// data: lost
#include <sys/shm.h>

#include "rig.h"

enum { SIZE = 1 << 17 };

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  const int first = shmget(IPC_PRIVATE, SIZE, 0600), second = shmget(IPC_PRIVATE, SIZE, 0600);
  char* memory = shmat(first, NULL, 0);
  struct ibv_mr* mr = register_for_peers(&rig, memory + SIZE / 2, SIZE / 2);  // <- created
  MUST(!shmdt(memory));                                                       // <- freed
  MUST(shmat(fixed ? first : second, memory, 0) == memory);
  check_sent_data(&rig, mr, memory, SIZE, 'n');  // <- detected
  ibv_dereg_mr(mr);
  shmctl(first, IPC_RMID, NULL);
  shmctl(second, IPC_RMID, NULL);
  close_rig(&rig);
}
