// Preloaded into rdmasan itself, this library stands in for a kernel that refuses something. REFUSE=dumps
// fails RDMA netlink's dumps of QPs and contexts, and REFUSE=probes fails kprobes on the functions of
// modules.
#include <dlfcn.h>
#include <errno.h>
#include <linux/netlink.h>
#include <linux/perf_event.h>
#include <rdma/rdma_netlink.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/types.h>

static bool refuses(const char* what) { return getenv("REFUSE") && strcmp(getenv("REFUSE"), what) == 0; }

ssize_t mnl_socket_sendto(const void* socket, const struct nlmsghdr* request, size_t size) {
  const int command = RDMA_NL_GET_OP(request->nlmsg_type);
  if (refuses("dumps") && (command == RDMA_NLDEV_CMD_RES_QP_GET || command == RDMA_NLDEV_CMD_RES_CTX_GET))
    return errno = ENOBUFS, -1;
  return ((typeof(&mnl_socket_sendto))dlsym(RTLD_NEXT, "mnl_socket_sendto"))(socket, request, size);
}

long syscall(long number, ...) {
  long words[6];
  va_list rest;
  va_start(rest, number);
  for (int i = 0; i < 6; ++i) words[i] = va_arg(rest, long);
  va_end(rest);
  const struct perf_event_attr* probe = (const struct perf_event_attr*)words[0];
  if (number == SYS_perf_event_open && refuses("probes") && probe->kprobe_func &&
      strchr((const char*)probe->kprobe_func, ':'))
    return errno = EINVAL, -1;
  return ((typeof(&syscall))dlsym(RTLD_NEXT, "syscall"))(number, words[0], words[1], words[2], words[3],
                                                         words[4], words[5]);
}
