#pragma once

#include <span>
#include <string_view>

namespace rdmasan::kernel {

// The letters are those of `enum result` in share/lab/injector/module/rdmasan_fault.c.
enum class FailedResult : char { no_memory = 'm', invalid = 'i', null = 'n', not_modified = 'q' };

// A call that a kernel sweep can fail.
struct FallibleFunction {
  std::string_view call;  // as the caller's source spells it
  FailedResult result;
  std::string_view symbols = call;  // the names that kernels have for it, with spaces between them
  bool in_rdma_cm = false;          // it is failed inside rdma_cm too
};

// The posts are not listed, because the injecting module finds them in each device.
std::span<const FallibleFunction> fault_table();
// Each of these returns null if there is no such row.
const FallibleFunction* fallible_call(std::string_view call);
const FallibleFunction* fallible_symbol(std::string_view symbol);

}  // namespace rdmasan::kernel
