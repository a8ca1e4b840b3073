// What the programs on the mock adapters share. tests/host/test_adapters.py reads two kinds of comment in
// them.
// "<- ROLE" marks a line that must be in the expected finding's stack with that role.
// "made: NAME RESOURCE [BYTES]" marks the line that makes what RELEASE(NAME, ...) releases.
#pragma once

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))
_Noreturn void give_up(const char* condition, const char* file, int line);

// Makes a release and prints its result, unless the program's arguments leave it out. The argument "qp#2"
// leaves out the second release that is named qp. A refusal does not stop the program.
#define RELEASE(name, call) (is_left_out(#name) ? (void)0 : print_release(#name, call))
// The same for a function that returns nothing.
#define RELEASE_VOID(name, call) RELEASE(name, (call, 0))
bool is_left_out(const char* name);
void print_release(const char* name, int error);

void read_arguments(int argc, char** argv);
bool has_argument(const char* word);

// Lets the adapters complete what has been posted.
void run_adapters(void);
// Returns the mlx5 access flags that reached the kernel for this MR.
unsigned mlx5_access_of(const struct ibv_mr* mr);

struct ibv_device* device_named(struct ibv_device** devices, const char* name);
// Returns zeroed memory that starts on a page.
void* allocate_pages(size_t size);
// Returns a descriptor that the mock takes for a dma-buf.
int make_dmabuf(void);
