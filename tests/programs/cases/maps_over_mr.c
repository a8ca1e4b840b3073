// MAP_FIXED replaces the pages of an MR. The twin maps the same shared pages again.
// expect: error stale-mr mr
// data: lost
#include <sys/mman.h>

#include "rig.h"

int main(int argc, char** argv) {
  read_arguments(argc, argv);
  struct rig rig = open_rig();
  const int file = memfd_create("pages", 0);
  const off_t second_page = getpagesize();
  MUST(!ftruncate(file, 2 * second_page));
  char* memory = mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  struct ibv_mr* mr = register_for_peers(&rig, memory, BUFFER_SIZE);  // <- created
  const off_t offset = fixed ? 0 : second_page;
  MUST(mmap(memory, BUFFER_SIZE, PROT_WRITE, MAP_SHARED | MAP_FIXED, file, offset) == memory);  // <- freed
  check_sent_data(&rig, mr, memory, BUFFER_SIZE, 'n');                                          // <- detected
  ibv_dereg_mr(mr);
  close_rig(&rig);
}
