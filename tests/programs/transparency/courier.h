// A library between the program and libfabric. It makes libfabric load after libc, as MPI or an NCCL plugin
// does.
#pragma once

#include <stdint.h>

void open_courier(void* inbox);
// Registers the block, sends it to the inbox and closes the registration. Returns the key that it had.
uint64_t deliver(void* block);
void close_courier(void);
