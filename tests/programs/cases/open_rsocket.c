// An rsocket is left open. All the objects behind it must be reported as one finding.
// expect: warning leak cm_id
#include <rdma/rsocket.h>

#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  const int socket = rsocket(AF_INET, SOCK_STREAM, 0);  // <- created
  MUST(socket >= 0);
  if (fixed) rclose(socket);
}
