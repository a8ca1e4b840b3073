#include "lab/vm/console.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>

#include "lab/vm/silence.hpp"

namespace rdmasan::lab {
namespace {

using namespace std::chrono_literals;

TEST(FirstCrash, RunsFromItsOpeningToItsEndMarker) {
  const std::string oops =
      "[    2.0] BUG: kernel NULL pointer dereference, address: 0000000000000000\n"
      "[    2.1] Oops: 0002 [#1] PREEMPT SMP\n"
      "[    2.2] ---[ end trace 0000000000000000 ]---\n";
  EXPECT_EQ(first_crash("[    1.0] hello\n" + oops + "[    2.3] Kernel panic - not syncing\n"), oops);
}

TEST(FirstCrash, KnowsEachKind) {
  for (const std::string line :
       {"[ 1.0] Kernel panic - not syncing: sysrq triggered crash\n",
        "[ 1.0][ T12] kernel BUG at mm/slub.c:1!\n",
        "general protection fault, probably for non-canonical address\n",
        "[ 1.0] Unable to handle kernel paging request at virtual address ffff80007a6b1000\n",
        "[ 1.0] Internal error: Oops - BTI: 0000000036000003 [#1] SMP\n",
        "[ 1.0] BUG: KASAN: use-after-free\n"}) {
    EXPECT_EQ(first_crash(line), line);
  }
}

TEST(FirstCrash, SparesWarningsSlownessAndUserSpaceFaults) {
  EXPECT_EQ(first_crash("[ 1.0] WARNING: CPU: 1 PID: 2 at drivers/infiniband/core/restrack.c:52\n"
                        "[ 1.1] ---[ end trace 0000000000000000 ]---\n"
                        "[ 2.0] watchdog: BUG: soft lockup - CPU#0 stuck for 23s!\n"
                        "[ 2.1] BUG: workqueue lockup - pool cpus=0\n"
                        "[ 3.0] traps: a.out[9] general protection fault ip:1\n"
                        "[ 4.0] driver: DEBUG: hello\n[unclosed\n"),
            "");
}

TEST(CrashExcerpt, SkipsRegistersToReachTheCallTrace) {
  std::string crash = "[ 1.0] Oops: 0010 [#1] SMP\n";
  for (int i = 0; i < 30; ++i) crash += "[ 1.0] R10: 0000000000000000\n";
  crash +=
      "[ 1.0] Call Trace:\n[ 1.0]  ? cma_remove_one+0x5a/0xd0\n[ 1.0]  </TASK>\n[ 1.0] Modules linked in:\n";
  EXPECT_THAT(crash_excerpt(crash),
              testing::AllOf(testing::StartsWith("[ 1.0] Oops"), testing::EndsWith("0xd0\n")));
  EXPECT_TRUE(has_oops(crash));
  EXPECT_FALSE(has_oops("[ 1.0] BUG: KASAN: use-after-free\n"));
}

TEST(Console, CopiesWhatArrivesWithoutCarriageReturns) {
  const TemporaryFolder folder;
  Console console(folder.path() / "serial", folder.path() / "log");
  const UniqueFd serial(::open(console.serial_file().c_str(), O_WRONLY));
  ASSERT_TRUE(write_all(serial.get(), "one\r\n"));
  EXPECT_EQ(console.text(), "one\n");
  ASSERT_TRUE(write_all(serial.get(), "two\r\n"));
  EXPECT_EQ(read_file(console.keep()), "one\ntwo\n");
}

TEST(Silence, DoesNotCountTimeInWhichWeWereSuspended) {
  Silence silence;
  const auto later = Silence::Clock::now() + 1h;
  EXPECT_EQ(silence.tick(later), 1s);
  EXPECT_EQ(silence.tick(later + 200ms), 1200ms);
  silence.reset();
  EXPECT_EQ(silence.tick(later + 400ms), 200ms);
}

TEST(Console, BlamesTheEmulatorOnlyForABreakpointThatIsGone) {
  const std::string oops = "Oops: int3: 0000 [#1] SMP\n";
  EXPECT_TRUE(ran_stale_code(oops + "Code: 02 00 e9 <4d> 01 00\nCode: c3 cc <66> 66\n"));
  EXPECT_FALSE(ran_stale_code(oops + "Code: cc cc cc <cc> cc cc\n"));
  EXPECT_FALSE(ran_stale_code(oops));
  EXPECT_FALSE(ran_stale_code("Oops: 0002 [#1] SMP\nCode: 02 00 e9 <4d> 01 00\n"));
}

}  // namespace
}  // namespace rdmasan::lab
