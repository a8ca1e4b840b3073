#include "dangling.bpf.h"
#include "kinds.bpf.h"
#include "lifecycle.bpf.h"
#include "memory.bpf.h"
#include "references.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";
