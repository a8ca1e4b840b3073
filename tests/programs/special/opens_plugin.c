// opens_plugin PLUGIN [ENDING]: opens the plugin as Python does, calls its code that leaks, and closes it.
// ENDING says how the program then ends.
#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
  const char* ending = argc > 2 ? argv[2] : "";
  void* plugin =
      dlopen(argv[1], RTLD_NOW | RTLD_LOCAL | (strcmp(ending, "deepbind") == 0 ? RTLD_DEEPBIND : 0));
  if (!plugin || !((void* (*)(void))dlsym(plugin, "start"))()) return 99;
  dlclose(plugin);
  if (strcmp(ending, "_exit") == 0) _exit(0);
  if (strcmp(ending, "kill") == 0) raise(SIGKILL);
  if (strcmp(ending, "exec") == 0) execlp("true", "true", (char*)NULL);
  return strcmp(ending, "fail") == 0 ? 7 : 0;
}
