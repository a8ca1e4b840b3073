// A library that guards a lock of its own across fork, as allocators do. It registers its handlers before the
// shim's constructor runs.
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void* page;

static void replace_page(void) {
  page = mmap(page, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | (page ? MAP_FIXED : 0), -1, 0);
  if (page == MAP_FAILED) abort();
}

static void before_fork(void) {
  pthread_mutex_lock(&lock);
  replace_page();
}

static void after_fork(void) {
  replace_page();
  pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void start(void) {
  replace_page();
  pthread_atfork(before_fork, after_fork, after_fork);
}
