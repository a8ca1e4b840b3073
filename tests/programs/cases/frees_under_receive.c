// A buffer is freed under a posted receive, and the message lands in somebody else's block. The twin frees it
// afterwards, and also gives up a buffer whose receive never completes, as most programs do at the end.
// expect: error stale-mr mr
// data: lost
#include "rig.h"

enum { SIZE = 777 };

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_qp* qp = make_qp(&rig, rig.cq);
  connect_qp(qp, 0);
  char* volatile block = malloc(SIZE), *spare = malloc(SIZE);
  struct ibv_mr* mr = register_for_peers(&rig, block, SIZE);  // <- created
  struct ibv_mr* spare_mr = register_for_peers(&rig, spare, SIZE);
  post_receive_into(qp, mr, 0);
  post_receive_into(qp, spare_mr, 0);
  if (!fixed) free(block);  // <- freed
  char* volatile other = malloc(SIZE);
  memset(other, 'o', SIZE);
  free(spare);
  post_message(&rig, qp);
  for (int i = 0; i < 2; i++) collect(rig.cq);  // <- detected
  check_data(other[0] == 'o');
  if (fixed) free(block);
  free(other);
  ibv_dereg_mr(mr);
  ibv_dereg_mr(spare_mr);
  ibv_destroy_qp(qp);
  close_rig(&rig);
}
