// The daemon with its state on a real file system of 2 MB.
#include <sys/mount.h>

#include <csignal>

#include "tests/daemon/store/version_2_year.h"
#include "tests/support/fake_host.h"

namespace accelstat {
namespace {

class SmallDisk : public testing::Test {
 protected:
  void SetUp() override {
    if (mount("tmpfs", disk_.path().c_str(), "tmpfs", 0, "size=2m") != 0) {
      GTEST_SKIP() << "needs the right to mount a tmpfs";
    }
  }
  ~SmallDisk() override { umount2(disk_.path().c_str(), MNT_DETACH); }

  void Fill() const { Shell("cat /dev/zero > " + disk_ / "filler"); }
  static std::string Problem(const TestDaemon& daemon) {
    return Must(daemon.Connect().Devices()).store_problem();
  }
  // Returns the inferences so far. Each report takes a page of the log or more, so 1,000 would take
  // twice the disk.
  static uint64_t Report(const TestDaemon& daemon, int count) {
    Client client = daemon.Connect();
    for (int i = 0; i < count; ++i) Must(client.Advance(std::chrono::milliseconds(20)));
    return daemon.Number("inference_count");
  }
  uint64_t CountAfterStart(TestDaemon& daemon) const {
    daemon.Start(args_);
    return daemon.Number("inference_count");
  }

  TempDir disk_;
  std::string args_ = "--no-mount --speed 0 --state " + disk_.path();
};

TEST_F(SmallDisk, IsEnoughForAnyNumberOfReports) {
  TestDaemon daemon(args_);
  for (const int signal : {SIGKILL, SIGTERM}) {
    const uint64_t count = Report(daemon, 1000);
    EXPECT_EQ(daemon.process().err(), "");
    EXPECT_EQ(daemon.Stop(signal), signal == SIGKILL ? 128 + SIGKILL : 0);
    EXPECT_EQ(CountAfterStart(daemon), count);
  }
}

// The new database would not fit beside the old one, so the daemon serves from memory.
TEST_F(SmallDisk, AMigrationWithoutRoomFillsNothingAndLeavesTheOldStateUntilThereIsSome) {
  const Version2Year year{.jobs = 2000, .days = 3};
  year.Write(disk_ / "state.db");
  const std::string old = Slurp(disk_ / "state.db");
  Fill();
  Output("truncate -s -100K " + disk_ / "filler");
  const FakeHost host;
  const std::string args = host.Flags() + "--state " + disk_.path();
  TestDaemon daemon(args);
  EXPECT_THAT(Problem(daemon), HasSubstr("the disk is full"));
  EXPECT_EQ(TimesOfReport(daemon.CtlJson("report")), year.TimePerUid());
  EXPECT_GE(std::filesystem::space(disk_.path()).available, 90'000u);
  daemon.Stop(SIGKILL);
  EXPECT_TRUE(Slurp(disk_ / "state.db") == old);

  daemon.Start(args);
  std::filesystem::remove(disk_ / "filler");
  WaitUntil("it saves", [&] { return Problem(daemon).empty(); });
  daemon.Stop(SIGKILL);
  EXPECT_EQ(Output("sqlite3 " + disk_ / "state.db 'PRAGMA user_version'"), "3\n");
  EXPECT_EQ(TimesOfReport(Json::parse(Output("accelctl report --json --state " + disk_.path()))),
            year.TimePerUid());
}

TEST_F(SmallDisk, AKillBeforeANewDatabaseIsRenamedLosesNothing) {
  TestDaemon daemon(args_);
  // Versions 1 and 2 gave it the log's name.
  for (const std::string name : {"state.db.next", "state.db-wal"}) {
    const uint64_t saved = Report(daemon, 10);
    daemon.Stop(SIGTERM);
    Output(fmt::format("cd {}; seq 999 > state.db-wal; cp state.db {}; echo old > state.db",
                       disk_.path(), name));
    EXPECT_EQ(CountAfterStart(daemon), saved);
    EXPECT_EQ(Problem(daemon), "");
  }
}

TEST_F(SmallDisk, ABackupHasWhatAFullDiskCouldNotTake) {
  TestDaemon daemon(args_);
  Report(daemon, 10);
  Fill();
  WaitUntil("the disk is full", [&] { return Report(daemon, 10) > 0 && !Problem(daemon).empty(); });
  const uint64_t count = Report(daemon, 10);
  const UidTimes times = TimesOfTotals(daemon.CtlJson("stats"));
  const TempDir restored;
  Output(daemon.Ctl("backup " + restored / "state.db"));
  daemon.Stop(SIGKILL);
  daemon.Start("--no-mount --speed 0 --state " + restored.path());
  EXPECT_EQ(daemon.Number("inference_count"), count);
  EXPECT_EQ(TimesOfReport(daemon.CtlJson("report")), times);
}

TEST_F(SmallDisk, AStopFailsIfItLosesUsage) {
  TestDaemon daemon(args_);
  const uint64_t saved = Report(daemon, 10);
  EXPECT_EQ(daemon.Stop(SIGTERM), 0);
  Fill();
  daemon.Start(args_);
  EXPECT_EQ(daemon.Stop(SIGTERM), 0) << "there was nothing to lose";
  daemon.Start(args_);
  Report(daemon, 10);
  EXPECT_EQ(daemon.Stop(SIGTERM), 1);
  EXPECT_THAT(daemon.process().err(), HasSubstr("disk is full; the latest usage is not saved"));

  EXPECT_EQ(CountAfterStart(daemon), saved);
  const uint64_t count = Report(daemon, 10);
  std::filesystem::remove(disk_ / "filler");
  EXPECT_EQ(daemon.Stop(SIGTERM), 0);
  EXPECT_EQ(CountAfterStart(daemon), count);
}

}  // namespace
}  // namespace accelstat
