// embeds LIBRARY ARGUMENT...: uses a verb, and only then loads libpython, privately, and runs it.
#include <dlfcn.h>

#include "fake/device.h"

int main(int argc, char** argv) {
  open_device();
  close_device();
  void* python = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  if (python == NULL) return puts(dlerror()), 1;
  int (*run)(int, char**) = dlsym(python, "Py_BytesMain");
  argv[1] = "/usr/bin/python3";
  return run(argc - 1, argv + 1);
}
