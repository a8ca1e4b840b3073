#include <gmock/gmock.h>

#include "collect/kernel/driver_memory.hpp"
#include "collect/kernel/module_memory.hpp"

namespace rdmasan::kernel {
namespace {

using namespace std::chrono_literals;

// Block n is 16 bytes at address 0x100 * n, was allocated at second n, and has the stack n.
struct KernelMemory : testing::Test {
  static constexpr std::uint64_t gone = FIRST_RDMA_MODULE, loaded = gone + 1, variables = 0x9000;

  KernelMemory() {
    modules.add({.head = {.value = gone}}, NameId{1});
    modules.add({.head = {.value = loaded}, .variables = {variables, 16}}, NameId{2});
    modules.remove({.head = {.value = gone}}, NameId{1}, 10s);
  }
  void allocate(std::uint64_t number, std::uint64_t module, std::vector<std::uint64_t> words = {}) {
    reading.blocks.emplace_back(0x100 * number, block{0, module, number, 16, number * 1'000'000'000});
    contents[0x100 * number] = std::move(words);
  }
  std::map<int, ModuleBlocks> sites(Stage stage = Stage::final) {
    const auto read = [&](std::uint64_t address, std::uint64_t) { return std::span(contents[address]); };
    std::map<int, ModuleBlocks> by_stack;
    for (const ModuleBlocks& site : memory.snapshot(reading, stage, read).sites)
      by_stack[static_cast<int>(site.stack)] = site;
    return by_stack;
  }

  LoadedModules modules;
  ModuleMemory memory{modules};
  LostFrees lost;
  BlockReading reading{{}, 20s, {}, [](std::uint64_t key) { return static_cast<StackId>(key); }, lost};
  std::map<std::uint64_t, std::vector<std::uint64_t>> contents;
};

TEST_F(KernelMemory, PointersCountFromVariablesAndFromLoadedModulesBlocks) {
  contents[variables] = {0x108};
  allocate(1, gone, {0x200});
  allocate(2, gone);
  allocate(3, loaded, {0x400, 0x510});
  allocate(4, gone);
  allocate(5, gone);
  std::vector<int> referenced;
  for (const auto& [stack, site] : sites()) {
    if (site.is_referenced) referenced.push_back(stack);
  }
  EXPECT_THAT(referenced, testing::ElementsAre(1, 2, 4));
}

TEST_F(KernelMemory, OlderOfTwoBlocksThatPointToEachOtherIsTheHolder) {
  allocate(1, gone, {0x200});
  allocate(2, gone, {0x100});
  const auto found = sites(Stage::running);
  EXPECT_EQ(found.at(1).holder, StackId::none);
  EXPECT_EQ(found.at(2).holder, StackId{1});
}

TEST_F(KernelMemory, ReceiveBelongsToTheBlockThatHeldItAtTheDestroy) {
  allocate(1, loaded);
  allocate(9, loaded);
  memory.add({0x108, StackId{7}, 1, 5s});
  memory.add({0x908, StackId{7}, 1, 5s});
  const auto found = sites(Stage::running);
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found.at(1).receives_of, StackId{7});
}

TEST_F(KernelMemory, BlockIsInDoubtOnlyIfAFreeWasLostAfterItsAllocation) {
  lost.sample(0, 0);
  lost.sample(2'000'000'000, 1);
  allocate(1, gone);
  allocate(3, gone);
  EXPECT_THAT(sites(), testing::ElementsAre(testing::Key(3)));
  EXPECT_TRUE(memory.is_in_doubt());
}

TEST_F(KernelMemory, DriversBlocksAreInDoubtUnlessTheyOutnumberTheLostFrees) {
  DriverMemory of_drivers;
  of_drivers.created({.object = ObjectId{1}}, 1);
  of_drivers.released(ObjectId{1}, 5s);
  reading.blocks = {{0x100, {.creation = 1}}, {0x200, {.creation = 1}}};
  lost.sample(0, 0);
  lost.sample(5'000'000'000, 1);
  EXPECT_EQ(of_drivers.survivors(reading).sites.size(), 1U);
  lost.sample(6'000'000'000, 2);
  EXPECT_THAT(of_drivers.survivors(reading).sites, testing::IsEmpty());
  EXPECT_TRUE(of_drivers.is_in_doubt());
}

}  // namespace
}  // namespace rdmasan::kernel
