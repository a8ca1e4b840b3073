#pragma once

#include <infiniband/verbs.h>

#include <span>

#include "shim/objects/checks.hpp"

// A DEVX object is made by a command to an mlx5 adapter's firmware, which names other objects by their
// numbers.
namespace rdmasan::shim {

using DevxBytes = std::span<const std::uint8_t>;

Resource devx_kind(DevxBytes command);
std::uint32_t devx_number(DevxBytes reply);
// Returns the known objects that the command builds on. The unused places are null.
std::array<const Handle*, 6> devx_parents(DevxBytes command, std::uint32_t device);
// Returns null unless the command names a PD of the verbs whose number is known.
const ibv_pd* devx_pd(DevxBytes command, std::uint32_t device);

void remember_number(Handle& handle, std::uint32_t number);
void forget_number(Handle& handle);
// A program learns the numbers of its ordinary objects from mlx5dv_init_obj, and so does the shim.
void learn_numbers(const Invocation& init_obj);

}  // namespace rdmasan::shim
