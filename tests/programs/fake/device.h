// What the programs on the fake verbs library share.
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#undef ibv_reg_mr

static struct ibv_context* context;
static struct ibv_pd* pd;
__attribute__((unused)) static char memory[1 << 20];

static inline void open_device(void) {
  context = ibv_open_device(ibv_get_device_list(NULL)[0]);
  pd = ibv_alloc_pd(context);
}

static inline void close_device(void) {
  ibv_dealloc_pd(pd);
  ibv_close_device(context);
}

static inline bool is(const char* word, const char* wanted) { return strcmp(word, wanted) == 0; }
