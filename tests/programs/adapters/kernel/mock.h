// What a program can ask of the mock, besides the calls of uverbs. The mock is preloaded, so a program finds
// these functions with dlsym.
#pragma once

#include <stdint.h>

// Gives the adapters their turn. They complete every send whose doorbell was rung, and the receives that
// those sends consume. Nothing completes at any other time, so each run of a program is the same.
void mock_progress(void);

// Returns the mlx5 access flags with which this dma-buf MR was registered.
uint32_t mock_mlx5_access(uint32_t handle);
