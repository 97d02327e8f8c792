#include "accelstat/mapped.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <csignal>
#include <thread>

#include "accelstat/context.h"
#include "proto/abi/mapped_page.h"
#include "proto/base/unix_socket.h"
#include "tests/e2e/harness/harness.h"

namespace accelstat {
namespace {

TEST(Mapped, AReaderRacingTheWriterNeverSeesATornPage) {
  mapped::Page page{};
  const std::jthread writer([&page](const std::stop_token& stop) {
    mapped::Words words;
    for (uint64_t round = 1; !stop.stop_requested(); ++round) {
      words.fill(round);
      mapped::Publish(page, words);
      for (uint64_t pause = round % 256; pause > 0; --pause) mapped::LoadWord(page, 0);
    }
  });
  // Until the two have really met, and many reads have got through between writes.
  uint64_t collisions = 0, changes = 0, last = 0;
  for (mapped::Words words; collisions < 2000 || changes < 200;) {
    if (!mapped::TryRead(page, words)) {
      ++collisions;
      continue;
    }
    ASSERT_EQ(std::count(words.begin(), words.end(), words[0]), std::ssize(words));
    changes += std::exchange(last, words[0]) != words[0] ? 1 : 0;
  }
}

TEST(Mapped, FollowsABusyDeviceWithBalancedFigures) {
  const TestDaemon daemon("--no-mount --speed 20 --max-age 0");
  const MappedSnapshot page = Must(MappedSnapshot::Open(daemon.socket()));
  const size_t ops = Must(page.Find("tpu_op_count")),
               hits = Must(page.Find("param_cache_hit_count"));
  const size_t misses = Must(page.Find("param_cache_miss_count"));
  for (uint64_t changes = 0, last = 0; changes < 200;) {
    const MappedSnapshot::Sample sample = Must(page.Read());
    ASSERT_EQ(sample.metrics[hits] + sample.metrics[misses], sample.metrics[ops]);
    ASSERT_GE(sample.metrics[ops], last);
    changes += std::exchange(last, sample.metrics[ops]) != sample.metrics[ops] ? 1 : 0;
  }
  Output(daemon.Ctl("inject hang"));
  WaitUntil("it shows the hang", [&] { return Must(page.Read()).status == "unresponsive"; });
  EXPECT_THAT(ErrorOf(page.Find("tpu_op_cuont")), HasSubstr("did you mean"));
}

TEST(Mapped, HasAJobAsSoonAsItsClientIsTold) {
  const TestDaemon daemon("--no-mount --idle --speed max --max-age 1h");
  const MappedSnapshot page = Must(MappedSnapshot::Open(daemon.socket()));
  Client client = daemon.Connect();
  DeviceContext context = Must(DeviceContext::Open(client));
  Must(context.Wait(Must(context.Submit(Must(context.LoadNetwork(OneLayer())).id()))));
  EXPECT_EQ(Must(page.Value(Must(page.Find("tpu_active_cycles")))), 7999u);
}

TEST(Mapped, NoticesADaemonThatIsStoppedOrGone) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    TestDaemon daemon("--no-mount --idle");
    const MappedSnapshot page = Must(MappedSnapshot::Open(daemon.socket()));
    daemon.process().Signal(SIGSTOP);
    WaitUntil("it is stale", [&] { return !page.Value(0).ok(); });
    daemon.process().Signal(SIGCONT);
    WaitUntil("it is fresh", [&] { return page.Value(0).ok(); });
    daemon.Stop(signal);
    WaitUntil("it is gone", [&] { return absl::IsUnavailable(page.Read().status()); });
  }
}

TEST(Mapped, CannotBeWrittenEvenThroughAReopenedDescriptor) {
  const TestDaemon daemon("--no-mount --idle");
  const RawSocket socket(daemon.socket());
  accel::v1::Request request;
  request.mutable_map();
  socket.Write(Frame(request));
  char reply[64];
  std::vector<Fd> fds;
  ReceiveWithFds(socket.fd(), reply, fds, 0);
  ASSERT_EQ(fds.size(), 1u);
  fds.emplace_back(open(fmt::format("/proc/self/fd/{}", fds[0].get()).c_str(), O_RDWR));
  for (const Fd& fd : fds) {
    ASSERT_TRUE(fd);
    EXPECT_EQ(write(fd.get(), "x", 1), -1);
    EXPECT_EQ(ftruncate(fd.get(), 0), -1);
    EXPECT_EQ(mmap(nullptr, 4096, PROT_WRITE, MAP_SHARED, fd.get(), 0), MAP_FAILED);
    void* page = mmap(nullptr, 4096, PROT_READ, MAP_SHARED, fd.get(), 0);
    EXPECT_EQ(mprotect(page, 4096, PROT_WRITE), -1);
    munmap(page, 4096);
  }
}

}  // namespace
}  // namespace accelstat
