// churn WORK ROUNDS [LIBRARY]: does what a long-lived server does again and again, on the first device. After
// each fifth of the rounds it prints its own memory and its parent's, in KiB.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "connection.h"

static const char* library;

static void load_and_connect(void) {
  void* loaded = dlopen(library, RTLD_NOW);
  void (*function)(void) = loaded ? dlsym(loaded, "connect_once") : NULL;
  if (!function) abort();
  function();
  dlclose(loaded);
}

static void in_child(void (*work)(void)) {
  const pid_t child = fork();
  if (child == 0) {
    work();
    _exit(0);
  }
  int status = 1;
  if (waitpid(child, &status, 0) != child || status != 0) abort();
}

static void fork_and_connect(void) { in_child(connect_once); }

static void do_everything(void) {
  connect_once();
  load_and_connect();
  in_child(load_and_connect);
}

static long memory_of(pid_t process) {
  char text[256];
  snprintf(text, sizeof text, "/proc/%d/status", process);
  FILE* status = fopen(text, "r");
  if (!status) abort();
  const char name[] = "RssAnon:";
  while (fgets(text, sizeof text, status) && strncmp(text, name, strlen(name)) != 0) continue;
  fclose(status);
  return strtol(text + strlen(name), NULL, 10);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*round)(void);
  } works[] = {{"reconnect", connect_once},
               {"dlopen", load_and_connect},
               {"fork", fork_and_connect},
               {"all", do_everything}};
  void (*round)(void) = NULL;
  for (size_t i = 0; argc > 2 && i < sizeof works / sizeof *works; ++i) {
    if (strcmp(argv[1], works[i].name) == 0) round = works[i].round;
  }
  if (!round) return 2;
  library = argv[3];
  for (int fifth = 0; fifth < 5; ++fifth) {
    for (long i = 0; i < atol(argv[2]) / 5; ++i) round();
    printf("%ld %ld\n", memory_of(getpid()), memory_of(getppid()));
    fflush(stdout);
  }
}
