#include <sys/mman.h>
#include <sys/wait.h>

#include <thread>

#include "shim/fake_device.hpp"

namespace rdmasan::shim {
namespace {

using Channel = RingTest;

TEST_F(Channel, CarriesARecordWithItsProcessAndThreadAndKeepsErrno) {
  errno = EDOM;
  send(CreateFailedRecord{.stack = 3, .error = ENOMEM});
  EXPECT_EQ(errno, EDOM);
  const CreateFailedRecord record = take<CreateFailedRecord>().at(0);
  EXPECT_EQ(record.stack, 3);
  EXPECT_EQ(record.error, ENOMEM);
  EXPECT_EQ(record.head.process, this_process());
  EXPECT_EQ(record.head.thread, ::gettid());
}

TEST_F(Channel, KeepsEachThreadsRecordsWholeAndInOrder) {
  constexpr std::uint64_t each = 1000;
  std::array<std::jthread, 4> writers;
  for (std::uint32_t writer = 0; writer < writers.size(); ++writer) {
    writers[writer] = std::jthread([writer] {
      for (std::uint64_t i = 0; i < each; ++i) send(FallibleRecord{.stack = writer, .ordinal = i});
    });
  }
  for (std::jthread& writer : writers) writer.join();
  std::array<std::uint64_t, 4> next{};
  for (const FallibleRecord& record : take<FallibleRecord>())
    ASSERT_EQ(record.ordinal, next.at(record.stack)++);
  EXPECT_THAT(next, testing::Each(each));
}

TEST_F(Channel, JoinsARecordThatWrapsAroundTheEnd) {
  UnwatchedRecord record;
  for (std::size_t i = 0; i < record.path.size(); ++i) record.path[i] = static_cast<char>(i % 101);
  static_assert(ring_size % sizeof record != 0);
  for (std::size_t sent = 0; sent < ring_size + sizeof record; sent += sizeof record) {
    send(record);
    ASSERT_TRUE(take<UnwatchedRecord>().at(0).path == record.path);
  }
}

TEST_F(Channel, CountsWhatItDropsForAStalledReaderAndThenRecovers) {
  Shared& shared = ring().shared();
  shared.stalled_at = shared.tail.load();  // as if a writer had waited for the reader already
  const std::uint64_t dropped = shared.dropped;
  std::size_t sent = 0;
  while (send(UnwatchedRecord{}) != 0) ++sent;
  EXPECT_EQ(sent, ring_size / sizeof(UnwatchedRecord));
  EXPECT_EQ(shared.dropped, dropped + 1);
  EXPECT_EQ(shared.droppers[this_process() % shared.droppers.size()], this_process());
  EXPECT_EQ(take<UnwatchedRecord>().size(), sent);
  EXPECT_NE(send(UnwatchedRecord{}), 0);
}

TEST_F(Channel, OutlivesAWriterThatDiesWithTheLock) {
  const pid_t child = ::fork();
  if (child == 0) ::_exit(session()->writers.lock([] { return false; }) != 0 ? 0 : 1);
  int status = -1;
  ::waitpid(child, &status, 0);
  ASSERT_EQ(status, 0);
  send(ExecingRecord{});
  EXPECT_EQ(take<ExecingRecord>().size(), 1);
}

// Returns whether the first process of a new PID namespace, whose thread id is always 1, could be started.
bool start_as_init(const std::function<void()>& work) {
  if (::unshare(CLONE_NEWUSER | CLONE_NEWPID) != 0) return false;
  if (::fork() == 0) work();
  return true;
}

TEST(RingLock, StaysWithItsHolderWhenAWaiterWithTheSameThreadIdDies) {
  void* memory = ::mmap(nullptr, sizeof(RingLock), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  RingLock& lock = *new (memory) RingLock;
  const auto never = [] { return false; };
  std::array<int, 2> line{};
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, line.data()), 0);
  const auto in_namespace = [&](const std::function<void()>& work) {
    const pid_t child = ::fork();
    if (child != 0) return child;
    ::close(line[0]);
    ::_exit(start_as_init(work) && ::wait(nullptr) > 0 ? 0 : 1);
  };
  char byte = 0;
  const pid_t holder = in_namespace([&] {
    lock.lock(never);
    ::_exit(static_cast<int>(::write(line[1], &byte, 1) == 1 && ::read(line[1], &byte, 1) == 0));
  });
  ::close(std::exchange(line[1], -1));
  const bool is_held = ::read(line[0], &byte, 1) == 1;
  if (is_held) {
    ::waitpid(in_namespace([&] { ::_exit(lock.lock([]() -> bool { ::_exit(0); }) != 0); }), nullptr, 0);
    EXPECT_EQ(lock.lock(never), 0);
  }
  ::close(line[0]);
  ::waitpid(holder, nullptr, 0);
  const RingLock::Ticket ticket = lock.lock(never);
  EXPECT_NE(ticket, 0);
  lock.unlock(ticket);
  ::munmap(memory, sizeof lock);
  if (!is_held) GTEST_SKIP() << "this machine allows no PID namespace";
}

TEST_F(Channel, ReaderRefusesAnOverwrittenRecordAndGoesOn) {
  ExecingRecord record;
  record.head.resource = static_cast<Resource>(resource_count);
  send(record);
  EXPECT_FALSE(ring().drain([](const Head&) { ADD_FAILURE() << "the record was passed on"; }));
  send(ExecingRecord{});
  EXPECT_EQ(take<ExecingRecord>().size(), 1);
}

TEST_F(Channel, SendsAGapOnceForEachKind) {
  for (const Resource kind : {Resource::td, Resource::td, Resource::dm}) emit_gap(Gap::deep_bind, kind);
  const std::vector<GapRecord> gaps = take<GapRecord>();
  ASSERT_EQ(gaps.size(), 2);
  EXPECT_EQ(gaps[1].head.resource, Resource::dm);
}

}  // namespace
}  // namespace rdmasan::shim
