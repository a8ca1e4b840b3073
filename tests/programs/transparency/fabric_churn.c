// One libfabric endpoint sends to another, through the verbs provider's MR cache.
#include <inttypes.h>

#include "churn.h"
#include "courier.h"

static unsigned char inbox[BLOCK_SIZE];

int main(void) {
  unmap_blocks_on_free();
  open_courier(inbox);

  for (int round = 1; round <= ROUNDS; round++) {
    void* block = block_of(round);
    uint64_t key = deliver(block);
    // A block that is still allocated keeps its key only if the cache is on.
    MUST(deliver(block) == key);
    printf("key: %" PRIx64 "\n", key);
    print_received(inbox);
    release_block(block, round);
  }

  close_courier();
}
