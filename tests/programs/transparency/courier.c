#include "courier.h"

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include "churn.h"

static struct fid_fabric* fabric;
static struct fid_domain* domain;
static struct fid_av* addresses;
static struct fid_cq* completions;
static struct fid_ep *sender, *receiver;
static fi_addr_t destination;
static void* landing;
static struct fid_mr* landing_mr;

static struct fi_info* find_provider(void) {
  struct fi_info* hints = fi_allocinfo();
  MUST(hints);
  hints->caps = FI_MSG;
  hints->ep_attr->type = FI_EP_RDM;
  hints->addr_format = FI_SOCKADDR_IN;
  hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
  hints->fabric_attr->prov_name = strdup("verbs;ofi_rxm");
  struct fi_info* info;
  MUST(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info) == 0);
  fi_freeinfo(hints);
  return info;
}

static struct fid_ep* open_endpoint(struct fi_info* info) {
  struct fid_ep* endpoint;
  MUST(fi_endpoint(domain, info, &endpoint, NULL) == 0);
  MUST(fi_ep_bind(endpoint, &addresses->fid, 0) == 0);
  MUST(fi_ep_bind(endpoint, &completions->fid, FI_TRANSMIT | FI_RECV) == 0);
  MUST(fi_enable(endpoint) == 0);
  return endpoint;
}

static struct fid_mr* register_block(void* block) {
  struct fid_mr* mr;
  MUST(fi_mr_reg(domain, block, BLOCK_SIZE, FI_SEND | FI_RECV, 0, 0, 0, &mr, NULL) == 0);
  return mr;
}

static int collect(void) {
  struct fi_cq_entry entry;
  ssize_t count = fi_cq_read(completions, &entry, 1);
  MUST(count == 1 || count == -FI_EAGAIN);
  return count == 1;
}

void open_courier(void* inbox) {
  struct fi_info* info = find_provider();
  MUST(fi_fabric(info->fabric_attr, &fabric, NULL) == 0);
  MUST(fi_domain(fabric, info, &domain, NULL) == 0);
  MUST(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &addresses, NULL) == 0);
  MUST(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &completions, NULL) == 0);
  sender = open_endpoint(info);
  receiver = open_endpoint(info);
  fi_freeinfo(info);

  char name[FI_NAME_MAX];
  size_t length = sizeof name;
  MUST(fi_getname(&receiver->fid, name, &length) == 0);
  MUST(fi_av_insert(addresses, name, 1, &destination, 0, NULL) == 1);
  landing = inbox;
  landing_mr = register_block(inbox);
}

uint64_t deliver(void* block) {
  struct fid_mr* mr = register_block(block);
  MUST(fi_recv(receiver, landing, BLOCK_SIZE, fi_mr_desc(landing_mr), FI_ADDR_UNSPEC, NULL) == 0);
  int done = 0;
  ssize_t status;
  // The first send is refused until the connection is up, and only reading the CQ brings that about.
  while ((status = fi_send(sender, block, BLOCK_SIZE, fi_mr_desc(mr), destination, NULL)) == -FI_EAGAIN)
    done += collect();
  MUST(status == 0);
  while (done < 2) done += collect();
  uint64_t key = fi_mr_key(mr);
  MUST(fi_close(&mr->fid) == 0);
  return key;
}

void close_courier(void) {
  struct fid* in_order[] = {&sender->fid,    &receiver->fid, &landing_mr->fid, &completions->fid,
                            &addresses->fid, &domain->fid,   &fabric->fid,     NULL};
  for (struct fid** object = in_order; *object; object++) MUST(fi_close(*object) == 0);
}
