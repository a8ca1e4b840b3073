#pragma once

#include <gmock/gmock.h>

#include <deque>
#include <string>
#include <vector>

#include "collect/user/shared_ring.hpp"
#include "shim/objects/lifecycle.hpp"

namespace rdmasan::shim {

// Attaches the shim's core to the collector's ring, and reads back what the core sends.
class RingTest : public testing::Test {
 protected:
  RingTest();

  static user::SharedRing& ring();

  // Returns the records of one type that have been sent since the last call for that type.
  template <class Record>
  std::vector<Record> take() {
    drain();
    std::vector<Record> found;
    std::erase_if(records_, [&](const std::string& bytes) {
      Record record;
      const RecordType wanted = record.head.type;
      std::memcpy(static_cast<void*>(&record), bytes.data(), std::min(bytes.size(), sizeof record));
      if (record.head.type == wanted) found.push_back(record);
      return record.head.type == wanted;
    });
    return found;
  }

 private:
  void drain();

  std::vector<std::string> records_;
};

// Calls a verb as its exported hook would.
template <class... Parameters>
Word call(Api api, Parameters... parameters) {
  return intercept(api, {Word(parameters)...}, nullptr);
}

// A provider that takes every request, and completes only what a test tells it to.
class DeviceTest : public RingTest {
 public:
  static inline int post_result = 0;
  static inline int destroy_result = 0;
  static inline std::deque<ibv_wc> completions;

 protected:
  DeviceTest();
  ~DeviceTest() override;

  template <class Object, class... Parameters>
  Object* make(Api create_call, Api destroy_call, Parameters... parameters) {
    auto* object = as<Object>(call(create_call, parameters...));
    live_.emplace_back(object, destroy_call);
    return object;
  }
  int destroy(void* object);

  ibv_pd* make_pd() { return make<ibv_pd>(Api::ibv_alloc_pd_, Api::ibv_dealloc_pd_, context); }
  ibv_cq* make_cq(int size) { return make<ibv_cq>(Api::ibv_create_cq_, Api::ibv_destroy_cq_, context, size); }
  ibv_qp* make_qp(ibv_cq* its_cq, std::uint32_t depth);
  ibv_mr* make_mr(ibv_pd* its_pd, int access = IBV_ACCESS_LOCAL_WRITE) {
    return make<ibv_mr>(Api::ibv_reg_mr_, Api::ibv_dereg_mr_, its_pd, memory.data(), memory.size(), access);
  }

  static std::uint64_t id_of(const void* object) { return handles.find(word(object))->id; }
  static ibv_sge sge_in(const ibv_mr* region, std::int64_t offset = 0, std::uint32_t length = 8) {
    return {word(region->addr) + offset, length, region->lkey};
  }
  static int post(ibv_qp* to, ibv_sge sge, std::uint64_t wr_id = 0, unsigned flags = IBV_SEND_SIGNALED,
                  ibv_wr_opcode opcode = IBV_WR_SEND);
  static void poll_one(ibv_qp* from, std::uint64_t wr_id, ibv_wc_status status = IBV_WC_SUCCESS);

  std::vector<Anomaly> anomalies();
  // Expects that exactly this anomaly has been sent, and returns its record.
  AnomalyRecord only(Anomaly anomaly);

  static constexpr std::uint32_t qp_depth = 4;
  std::array<char, 256> memory{};
  ibv_context* context;
  ibv_pd* pd;
  ibv_cq* cq;
  ibv_qp* qp;
  ibv_mr* mr;

 private:
  std::vector<std::pair<void*, Api>> live_;
};

}  // namespace rdmasan::shim
