// The libc functions through which libibverbs reaches the kernel. A call that is not about the mock's devices
// goes on to the next definition, so that rdmasan's shim still sees it.
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel.h"
#include "mock.h"

#define NEXT(function)                                                  \
  ({                                                                    \
    static typeof(&(function)) _Atomic next;                            \
    if (!next) next = (typeof(&(function)))dlsym(RTLD_NEXT, #function); \
    (typeof(&(function)))next;                                          \
  })

enum { MAX_FILES = 1024 };

static struct file files[MAX_FILES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// The test's sysfs gives the devices these names, and the device number of /dev/null.
static const struct driver* driver_at(const char* path) {
  if (!strcmp(path, "/dev/infiniband/uverbs0")) return &mlx5_driver;
  if (!strcmp(path, "/dev/infiniband/uverbs1")) return &efa_driver;
  return NULL;
}

static const char* real_path(const char* path) { return driver_at(path) ? "/dev/null" : path; }

static struct file* file_at(int fd) {
  return fd >= 0 && fd < MAX_FILES && files[fd].driver ? &files[fd] : NULL;
}

static int refuse(int error) {
  errno = error;
  return -1;
}

void fail(const char* reason) {
  fprintf(stderr, "uverbs mock: %s\n", reason);
  abort();
}

// Without RDMA netlink, libibverbs looks for devices under $SYSFS_PATH.
EXPORTED int socket(int domain, int type, int protocol) {
  if (domain == AF_NETLINK && protocol == NETLINK_RDMA) return refuse(EPROTONOSUPPORT);
  return NEXT(socket)(domain, type, protocol);
}

EXPORTED int stat(const char* path, struct stat* status) { return NEXT(stat)(real_path(path), status); }

EXPORTED int access(const char* path, int mode) { return NEXT(access)(real_path(path), mode); }

EXPORTED int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  const int fd = NEXT(open)(real_path(path), flags, mode);
  if (fd < 0 || !driver_at(path)) return fd;
  if (fd >= MAX_FILES) fail("too many open files");
  files[fd] = (struct file){.driver = driver_at(path), .fd = fd};
  return fd;
}

// conda-forge builds for an old glibc, in which stat has this name.
EXPORTED int old_stat(int version, const char* path, struct stat* status) __asm__("__xstat");
int old_stat(int version, const char* path, struct stat* status) {
  (void)version;
  return stat(path, status);
}

EXPORTED int close(int fd) {
  struct file* file = file_at(fd);
  if (file) {
    pthread_mutex_lock(&lock);
    destroy_objects_of(file);
    detach_memory(file);
    file->driver = NULL;
    pthread_mutex_unlock(&lock);
  }
  return NEXT(close)(fd);
}

EXPORTED ssize_t write(int fd, const void* data, size_t size) {
  struct file* file = file_at(fd);
  if (!file) return NEXT(write)(fd, data, size);
  pthread_mutex_lock(&lock);
  const int error = run_command(file, data);
  pthread_mutex_unlock(&lock);
  return error ? refuse(error) : (ssize_t)size;
}

EXPORTED int ioctl(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  struct file* file = file_at(fd);
  if (!file) return NEXT(ioctl)(fd, request, argument);
  if (request != RDMA_VERBS_IOCTL) return refuse(ENOTTY);
  pthread_mutex_lock(&lock);
  const int error = run_method(file, argument);
  pthread_mutex_unlock(&lock);
  return error ? refuse(error) : 0;
}

EXPORTED void mock_progress(void) {
  pthread_mutex_lock(&lock);
  complete_all_sends();
  pthread_mutex_unlock(&lock);
}

EXPORTED uint32_t mock_mlx5_access(uint32_t handle) {
  const struct object* mr = find_object(handle, MR);
  if (!mr) fail("no such MR");
  return mr->mlx5_access;
}
