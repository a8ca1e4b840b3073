// loader PLUGIN: runs the plugin's main, with its libraries hidden from the rest, as Python loads a module.
#include <dlfcn.h>

int main(int argc, char** argv) {
  int (*run)(int, char**) = (int (*)(int, char**))dlsym(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL), "main");
  return run(argc - 1, argv + 1);
}
