#include "shim/fake_device.hpp"

#include <cstdlib>

#include "shim/datapath/queues.hpp"
#include "shim/objects/quarantine.hpp"

namespace rdmasan::shim {

void after_announcement() {}

namespace {

std::uint32_t last_number = 0;

template <class Object>
Word on_heap(const Object& object) {
  return word(new (std::malloc(sizeof object)) Object(object));
}

Word fake_open(Word, Word, Word, Word, Word, Word) {
  ibv_context opened{};
  opened.ops.post_send = [](ibv_qp*, ibv_send_wr* first, ibv_send_wr** refused) {
    if (DeviceTest::post_result != 0) *refused = first;
    return DeviceTest::post_result;
  };
  opened.ops.post_recv = [](ibv_qp*, ibv_recv_wr*, ibv_recv_wr**) { return 0; };
  opened.ops.poll_cq = [](ibv_cq*, int, ibv_wc* completion) {
    if (DeviceTest::completions.empty()) return 0;
    *completion = DeviceTest::completions.front();
    DeviceTest::completions.pop_front();
    return 1;
  };
  return on_heap(opened);
}

Word fake_pd(Word context, Word, Word, Word, Word, Word) {
  return on_heap(ibv_pd{as<ibv_context>(context), ++last_number});
}

Word fake_mr(Word pd, Word address, Word length, Word, Word, Word) {
  const std::uint32_t key = ++last_number;
  return on_heap(ibv_mr{as<ibv_pd>(pd)->context, as<ibv_pd>(pd), as<void>(address), length, 0, key, key});
}

Word fake_cq(Word context, Word size, Word, Word, Word, Word) {
  if (size == 0) return errno = EINVAL, 0;
  return on_heap(ibv_cq{.context = as<ibv_context>(context), .cqe = static_cast<int>(size)});
}

Word fake_qp(Word pd, Word attributes, Word, Word, Word, Word) {
  return on_heap(ibv_qp{.context = as<ibv_pd>(pd)->context,
                        .pd = as<ibv_pd>(pd),
                        .send_cq = as<ibv_qp_init_attr>(attributes)->send_cq,
                        .recv_cq = as<ibv_qp_init_attr>(attributes)->recv_cq,
                        .qp_num = ++last_number,
                        .qp_type = IBV_QPT_RC});
}

Word fake_success(Word, Word, Word, Word, Word, Word) { return 0; }

// Frees the object as the shim's hook of free() would.
Word fake_destroy(Word object, Word, Word, Word, Word, Word) {
  if (DeviceTest::destroy_result == 0 && !Quarantine::takes(as<void>(object))) std::free(as<void>(object));
  return DeviceTest::destroy_result;
}

}  // namespace

user::SharedRing& RingTest::ring() {
  static user::SharedRing the_ring;
  return the_ring;
}

RingTest::RingTest() {
  ::setenv(session_variable, ring().path().c_str(), 1);
  this_process();
  drain();
  records_.clear();
}

void RingTest::drain() {
  EXPECT_TRUE(ring().drain(
      [&](const Head& head) { records_.emplace_back(reinterpret_cast<const char*>(&head), head.size); }));
}

DeviceTest::DeviceTest() {
  offer_original(Api::ibv_open_device_, fake_open);
  offer_original(Api::ibv_alloc_pd_, fake_pd);
  offer_original(Api::ibv_create_cq_, fake_cq);
  offer_original(Api::ibv_create_qp_, fake_qp);
  for (const Api api : {Api::ibv_reg_mr_, Api::ibv_reg_mr_iova2_, Api::ibv_reg_dmabuf_mr_})
    offer_original(api, fake_mr);
  for (const Api api : {Api::ibv_modify_qp_, Api::ibv_rereg_mr_}) offer_original(api, fake_success);
  for (const Api api : {Api::ibv_close_device_, Api::ibv_dealloc_pd_, Api::ibv_destroy_cq_,
                        Api::ibv_destroy_qp_, Api::ibv_dereg_mr_})
    offer_original(api, fake_destroy);
  has_unseen_keys = false;
  context = make<ibv_context>(Api::ibv_open_device_, Api::ibv_close_device_);
  pd = make_pd();
  cq = make_cq(1024);
  mr = make_mr(pd);
  qp = make_qp(cq, qp_depth);
}

DeviceTest::~DeviceTest() {
  post_result = destroy_result = 0;
  while (!live_.empty()) destroy(live_.back().first);
}

int DeviceTest::destroy(void* object) {
  const auto entry =
      std::find_if(live_.begin(), live_.end(), [&](const auto& e) { return e.first == object; });
  const int result = static_cast<int>(call(entry->second, object));
  if (result == 0) live_.erase(entry);
  return result;
}

ibv_qp* DeviceTest::make_qp(ibv_cq* its_cq, std::uint32_t depth) {
  ibv_qp_init_attr attributes{.send_cq = its_cq, .recv_cq = its_cq, .cap = {.max_send_wr = depth}};
  return make<ibv_qp>(Api::ibv_create_qp_, Api::ibv_destroy_qp_, pd, &attributes);
}

int DeviceTest::post(ibv_qp* to, ibv_sge sge, std::uint64_t wr_id, unsigned flags, ibv_wr_opcode opcode) {
  ibv_send_wr request{.wr_id = wr_id, .sg_list = &sge, .num_sge = 1, .opcode = opcode, .send_flags = flags};
  ibv_send_wr* refused = nullptr;
  return ibv_post_send(to, &request, &refused);
}

void DeviceTest::poll_one(ibv_qp* from, std::uint64_t wr_id, ibv_wc_status status) {
  completions.push_back({.wr_id = wr_id, .status = status, .opcode = IBV_WC_SEND, .qp_num = from->qp_num});
  ibv_wc completion{};
  EXPECT_EQ(ibv_poll_cq(from->send_cq, 1, &completion), 1);
}

std::vector<Anomaly> DeviceTest::anomalies() {
  std::vector<Anomaly> kinds;
  for (const AnomalyRecord& record : take<AnomalyRecord>()) kinds.push_back(record.anomaly);
  return kinds;
}

AnomalyRecord DeviceTest::only(Anomaly anomaly) {
  const std::vector<AnomalyRecord> found = take<AnomalyRecord>();
  EXPECT_EQ(found.size(), 1);
  EXPECT_EQ(found.at(0).anomaly, anomaly);
  return found.at(0);
}

}  // namespace rdmasan::shim
