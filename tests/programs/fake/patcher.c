// Finds a function in the way of UCX, libfabric and Open MPI, before they overwrite its code.
#include <dlfcn.h>

void* find_to_patch(const char* name) {
  void* function = dlsym(RTLD_NEXT, name);
  return function ? function : dlsym(RTLD_DEFAULT, name);
}
