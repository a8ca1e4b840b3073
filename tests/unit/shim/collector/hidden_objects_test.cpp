#include "collect/user/hidden_objects.hpp"

#include <gmock/gmock.h>

namespace rdmasan::user {
namespace {

// Thread 7 has opened a device and made one of each object. Thread 8 has made a second PD.
Listing listing_with_hidden_objects() {
  const ListedObject object{.thread = 7, .bytes = 4096};
  return {{Resource::context, {object}},
          {Resource::pd, {{.thread = 8}, object, object}},
          {Resource::cq, {object}},
          {Resource::qp, {object}},
          {Resource::mr, {object, object, object, {.thread = 7, .bytes = 64}}}};
}

// Returns how many contexts, PDs, CQs, QPs and MRs are compared with the shim's.
std::vector<std::size_t> compared(std::string_view driver, Listing listing = listing_with_hidden_objects()) {
  drop_hidden_objects(driver, listing);
  std::vector<std::size_t> counts;
  for (const Resource kind : {Resource::context, Resource::pd, Resource::cq, Resource::qp, Resource::mr})
    counts.push_back(listing[kind].size());
  return counts;
}

TEST(HiddenObjects, AreAPdPerContextAndAnyMrOnIrdmaAndMthca) {
  for (const char* driver : {"ice", "i40e", "idpf", "ib_mthca"})
    EXPECT_THAT(compared(driver), testing::ElementsAre(0, 2, 1, 1, 0)) << driver;
}

TEST(HiddenObjects, BelongToTheThreadThatOpenedTheDevice) {
  Listing listing = listing_with_hidden_objects();
  drop_hidden_objects("ice", listing);
  EXPECT_EQ(std::ranges::count(listing[Resource::pd], 8U, &ListedObject::thread), 1);
}

TEST(HiddenObjects, MayBeAnyPdIfTheKernelListsNoContexts) {
  Listing listing = listing_with_hidden_objects();
  listing.erase(Resource::context);
  EXPECT_THAT(compared("ice", listing), testing::ElementsAre(0, 0, 1, 1, 0));
}

TEST(HiddenObjects, AreOnlyTheSmallBuffersOnMlx5) {
  EXPECT_THAT(compared("mlx5_core"), testing::ElementsAre(0, 3, 1, 1, 3));
}

TEST(HiddenObjects, DoNotExistOnOtherDevices) {
  for (const char* driver : {"", "mlx4_core", "efa", "bnxt_en"})
    EXPECT_THAT(compared(driver), testing::ElementsAre(0, 3, 1, 1, 4)) << driver;
}

}  // namespace
}  // namespace rdmasan::user
