// A forked child runs the parent's teardown. The twin's children exec, or open the device for themselves.
// expect: error fork-misuse qp
#include <sys/wait.h>

#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  struct ibv_qp* qp = make_qp(&rig, rig.cq);  // <- created
  if (fork() == 0) {
    if (!fixed) _exit(ibv_destroy_qp(qp));  // <- detected
    struct rig own = open_rig();
    MUST(own.context);
    execlp("true", "true", (char*)NULL);
  }
  wait(NULL);
  ibv_destroy_qp(qp);
  close_rig(&rig);
}
