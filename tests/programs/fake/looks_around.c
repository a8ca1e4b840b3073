// looks_around PATCHER: prints what a program can see of its surroundings, which `run` must not change.
#include <dlfcn.h>
#include <signal.h>
#include <sys/resource.h>

#include "device.h"

static void print_library(const char* way, const char* name, void* function) {
  Dl_info info = {.dli_fname = "nowhere"};
  dladdr(function, &info);
  printf("%s %s: %s\n", way, name, basename(info.dli_fname));
}

int main(int argc, char** argv) {
  open_device();
  void* (*find_to_patch)(const char*) = dlsym(dlopen(argv[argc - 1], RTLD_NOW), "find_to_patch");
  const char* names[] = {"mmap", "munmap", "mremap", "madvise", "shmat", "shmdt", "brk", "sbrk"};
  for (size_t i = 0; i < sizeof names / sizeof *names; ++i) {
    print_library("patcher", names[i], find_to_patch(names[i]));
    print_library("next", names[i], dlsym(RTLD_NEXT, names[i]));
    print_library("default", names[i], dlsym(RTLD_DEFAULT, names[i]));
    print_library("global", names[i], dlsym(dlopen(NULL, RTLD_NOW), names[i]));
    print_library("versioned", names[i], dlvsym(RTLD_DEFAULT, names[i], "GLIBC_2.2.5"));
  }
  sigset_t blocked;
  sigprocmask(SIG_SETMASK, NULL, &blocked);
  for (int number = 1; number < SIGSYS; ++number) {
    struct sigaction action;
    sigaction(number, NULL, &action);
    printf("signal %d: %p %d\n", number, (void*)action.sa_handler, sigismember(&blocked, number));
  }
  printf("replaced: %p\n", (void*)signal(SIGSEGV, SIG_IGN));
  printf("and: %p %p\n", (void*)ssignal(SIGBUS, SIG_IGN), (void*)sysv_signal(SIGILL, SIG_IGN));
  struct rlimit descriptors;
  getrlimit(RLIMIT_NOFILE, &descriptors);
  printf("descriptors: %lu\n", descriptors.rlim_cur);
  close_device();
}
