// One UCP worker sends to another. The program calls only libucp, so libucm is loaded after libc.
#include <ucp/api/ucp.h>

#include "churn.h"

static ucp_worker_h sender, receiver;
static unsigned char inbox[BLOCK_SIZE];

static void finish(ucs_status_ptr_t request) {
  MUST(!UCS_PTR_IS_ERR(request));
  if (!request) return;
  while (ucp_request_check_status(request) == UCS_INPROGRESS) {
    ucp_worker_progress(sender);
    ucp_worker_progress(receiver);
  }
  MUST(ucp_request_check_status(request) == UCS_OK);
  ucp_request_free(request);
}

static ucp_ep_h connect_workers(void) {
  ucp_address_t* address;
  size_t length;
  MUST(ucp_worker_get_address(receiver, &address, &length) == UCS_OK);
  ucp_ep_params_t route = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address};
  ucp_ep_h endpoint;
  MUST(ucp_ep_create(sender, &route, &endpoint) == UCS_OK);
  ucp_worker_release_address(receiver, address);
  return endpoint;
}

int main(void) {
  unmap_blocks_on_free();
  ucp_context_h context;
  ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
  MUST(ucp_init(&features, NULL, &context) == UCS_OK);
  MUST(ucp_worker_create(context, &(ucp_worker_params_t){0}, &sender) == UCS_OK);
  MUST(ucp_worker_create(context, &(ucp_worker_params_t){0}, &receiver) == UCS_OK);
  ucp_ep_h endpoint = connect_workers();
  const ucp_request_param_t defaults = {0};
  finish(ucp_ep_flush_nbx(endpoint, &defaults));

  for (int round = 1; round <= ROUNDS; round++) {
    void* block = block_of(round);
    ucs_status_ptr_t arrival = ucp_tag_recv_nbx(receiver, inbox, BLOCK_SIZE, 0, 0, &defaults);
    finish(ucp_tag_send_nbx(endpoint, block, BLOCK_SIZE, 0, &defaults));
    finish(arrival);
    print_received(inbox);
    release_block(block, round);
  }

  finish(ucp_ep_close_nbx(endpoint, &defaults));
  ucp_worker_destroy(sender);
  ucp_worker_destroy(receiver);
  ucp_cleanup(context);
}
