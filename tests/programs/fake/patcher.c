// Looks a function up as UCX, libfabric and Open MPI do before they overwrite its code.
#include <dlfcn.h>

void* find_to_patch(const char* name) {
  void* function = dlsym(RTLD_NEXT, name);
  return function ? function : dlsym(RTLD_DEFAULT, name);
}
