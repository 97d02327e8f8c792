// What anyone who may read can do to a daemon's state.
#include <fcntl.h>
#include <sys/file.h>

#include <csignal>

#include "accelstat/mapped.h"
#include "daemon/store/totals.h"
#include "tests/daemon/store/uid_times.h"
#include "tests/driver/ingest.h"

namespace accelstat {
namespace {

// Every kind of lock that a reader can take, on each path and on the files in it.
std::vector<Fd> TakeReadersLocks(std::vector<std::string> paths) {
  for (const auto& file : std::filesystem::directory_iterator(paths[0]))
    paths.push_back(file.path());
  std::vector<Fd> held;
  for (const std::string& path : paths) {
    const int fd = held.emplace_back(open(path.c_str(), O_RDONLY | O_CLOEXEC)).get();
    struct flock whole = {.l_type = F_RDLCK};
    EXPECT_EQ(flock(fd, LOCK_EX | LOCK_NB), 0) << path;
    EXPECT_EQ(fcntl(fd, F_OFD_SETLK, &whole), 0) << path;
  }
  return held;
}

TEST(OtherUsers, TheirLocksStopNothingButASecondDaemonIsRefused) {
  SKIP_WITHOUT_FUSE();
  const TempDir state, other;
  const std::string args = "--speed 0 --state " + state.path();
  TestDaemon daemon(args);
  Output(daemon.Ctl("advance 1s"));
  daemon.Stop(SIGKILL);
  Output("fusermount3 -uz " + daemon.mount());

  const std::vector<Fd> held = TakeReadersLocks(
      {state.path(), daemon.mount(), std::filesystem::path(daemon.socket()).parent_path()});
  daemon.Start(args);
  Output(daemon.Ctl("advance 1s") + " && " + daemon.Ctl("status"));
  const Outcome second = Shell(fmt::format("acceld --no-mount --socket {} {}", other / "s", args));
  EXPECT_EQ(second.status, 1);
  EXPECT_THAT(second.err, HasSubstr("another acceld keeps its state here"));
  const uint64_t count = daemon.Number("inference_count");
  EXPECT_EQ(daemon.Stop(SIGTERM), 0);
  daemon.Start(args);
  EXPECT_EQ(daemon.Number("inference_count"), count);
}

TEST(OtherUsers, PollingAnIdleDaemonWritesNothing) {
  const TempDir state;
  const TestDaemon daemon("--no-mount --idle --devices 2 --max-age 1ms --state " + state.path());
  const MappedSnapshot first = Must(MappedSnapshot::Open(daemon.socket(), 0)),
                       second = Must(MappedSnapshot::Open(daemon.socket(), 1));
  Client client = daemon.Connect();
  const auto files_after_reports = [&](uint64_t count) {
    for (const uint32_t device : {0u, 1u}) {
      const auto received = [&] {
        return Must(client.Snapshot(device)).device().health().buffers_received();
      };
      WaitUntil("reports have come", [&, end = received() + count] { return received() >= end; });
    }
    return Slurp(state / "state.db") + Slurp(state / "state.db-wal");
  };
  for (int round = 0; round < 2; ++round) {
    std::string before;
    // The device counts an event or two while it falls asleep.
    WaitUntil("200 reports write nothing", [&] {
      before = files_after_reports(1);
      return files_after_reports(200) == before;
    });
    Output(daemon.Ctl("run mobilenet"));
    EXPECT_FALSE(files_after_reports(1) == before);
  }
}

TEST(ReportEffect, OnlyWhatWouldChangeTheTotalsCounts) {
  using enum RecordType;
  Ledger totals(Janeiro());
  Ingest(totals, PackRecords(2, std::vector<Record>{{kWatermark, 0, 5}, {kThread, 0, 900}})[0]);
  const auto effect = [&](const Record& record) { return EffectOf(ReportOf({record}), totals); };
  for (const Record& same :
       {Record{kActivity, 0, 70}, {kCounter, 0, 0}, {kWatermark, 0, 5}, {kThread, 0, 900}}) {
    EXPECT_EQ(effect(same), Effect::kNone) << static_cast<int>(same.type);
  }
  for (const Record& news :
       {Record{kActivity, 0, 101}, {kWatermark, 0, 6}, {kThread, 0, 901}, {kFrequency, 845'000}}) {
    EXPECT_EQ(effect(news), Effect::kDetail) << static_cast<int>(news.type);
  }
  EXPECT_EQ(effect({kCounter, 0, 1}), Effect::kUsage);
  EXPECT_EQ(effect(TpuUsageRecord(1, 845'000, 1)), Effect::kUsage);
  totals.ClearStacks();
  EXPECT_EQ(effect({kThread, 0, 900}), Effect::kDetail);
}

}  // namespace
}  // namespace accelstat
