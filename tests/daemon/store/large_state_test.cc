// A daemon whose state holds many jobs. tools/bench store measures its time and memory.
#include <deque>

#include "tests/daemon/sources/real_device.h"
#include "tests/daemon/store/version_2_year.h"

namespace accelstat {
namespace {

uint64_t IoBytes(const TestDaemon& daemon, const char* field) {
  return std::stoull(
      Output(fmt::format("sed -n 's/^{}: //p' /proc/{}/io", field, daemon.process().pid())));
}

class LargeState : public testing::Test {
 protected:
  void WriteYear(int64_t jobs) {
    year_ = {.jobs = jobs, .days = 30};
    year_.Write(file_);
  }
  UidTimes StoppedBill() const {
    return TimesOfReport(Json::parse(Output("accelctl report --json --state " + state_.path())));
  }

  FakeHost host_;
  TempDir state_;
  std::string file_ = state_ / "state.db";
  std::string args_ = fmt::format("--no-mount --source drm --sysfs {} --procfs {} --state {}",
                                  host_.sysfs(), host_.procfs(), state_.path());
  Version2Year year_;
};

TEST_F(LargeState, ABillOfOver250000JobsIsWholeAndSqliteMakesTheSameFromABackup) {
  WriteYear(kSanitized ? 5000 : 251'000);
  const TestDaemon daemon(args_);
  EXPECT_EQ(
      Output(daemon.Ctl("report --per job --csv 2>/dev/null | cut -d, -f6 | sort -u | wc -l")),
      fmt::format("{}\n", year_.jobs + 1));

  const TempDir dir;
  Output(daemon.Ctl("backup " + dir / "copy.db"));
  UidTimes times;
  const std::string query = " 'SELECT uid, sum(time_us) AS time_us FROM bill GROUP BY uid'";
  for (const Json& row : Json::parse(Output("sqlite3 -json " + dir / "copy.db" + query))) {
    times[row["uid"]] = row["time_us"];
  }
  EXPECT_EQ(times, year_.TimePerUid());
}

TEST_F(LargeState, AStartNeitherReadsNorRewritesTheHistory) {
  WriteYear(kSanitized ? 20'000 : 100'000);
  TestDaemon daemon(args_);
  daemon.Stop(SIGTERM);
  daemon.Start(args_);
  const uint64_t size = std::filesystem::file_size(file_);
  EXPECT_LT(IoBytes(daemon, "wchar"), size / 20);
  if (!kSanitized) {
    EXPECT_LT(IoBytes(daemon, "rchar"), size / 5);
  }
}

TEST_F(LargeState, AMigrationThatIsKilledAtAnyPointLosesAndDoublesNothing) {
  WriteYear(kSanitized ? 2000 : 20'000);
  const TempDir dir;
  const std::string command = fmt::format("exec acceld --socket {} {}", dir / "socket", args_);
  for (const uint64_t draft_bytes : {0u, 100'000u, 1'000'000u}) {
    Process daemon(command);
    WaitUntil("the draft has grown, or is done", [&] {
      std::error_code error;
      const uint64_t bytes = std::filesystem::file_size(file_ + ".new", error);
      return error ? !daemon.out().empty() : bytes >= draft_bytes;
    });
    daemon.Signal(SIGKILL);
    daemon.Wait();
    EXPECT_EQ(StoppedBill(), year_.TimePerUid());
  }
  const TestDaemon daemon(args_);
  EXPECT_EQ(TimesOfReport(daemon.CtlJson("report")), year_.TimePerUid());
  EXPECT_EQ(Output("ls " + state_.path()), "lock\nstate.db\nstate.db-wal\n");
}

TEST_F(LargeState, ARecoveryNeedsNoTemporaryFolder) {
  WriteYear(2000);
  TestDaemon(args_).Stop(SIGTERM);
  Output("printf spoilt | dd conv=notrunc of=" + file_);
  const TestDaemon daemon(args_, "env TMPDIR=/proc SQLITE_TMPDIR=/proc");
  EXPECT_EQ(daemon.CtlJson("report")["recoveries"].size(), 1u);
  EXPECT_EQ(TimesOfReport(daemon.CtlJson("report")), year_.TimePerUid());
}

TEST_F(LargeState, ThirtyUidsLargeBillsDelayNoOtherAndEndWhenTheyLeave) {
  SKIP_UNLESS_ROOT();
  WriteYear(kSanitized ? 10'000 : 50'000);
  const TestDaemon daemon(args_);
  accel::v1::Request large;
  large.set_id(1);
  large.mutable_history()->set_all_devices(true);
  large.mutable_history()->set_per_job(true);
  large.mutable_history()->set_by(accel::v1::HistoryRequest::HOUR);
  std::deque<RawSocket> askers;
  for (uid_t uid = 2000; uid < 2030; ++uid) {
    ASSERT_EQ(seteuid(uid), 0);
    askers.emplace_back(daemon.socket()).Write(Frame(large));
    ASSERT_EQ(seteuid(0), 0);
  }
  // All have begun, and none can end while its asker reads no more.
  for (const RawSocket& asker : askers) EXPECT_TRUE(asker.Read().value().more());
  const std::string small = "report --uid 1000 --until 2025-01-01T01:00";
  EXPECT_EQ(daemon.CtlJson(small)["rows"].size(), 1u);

  // Whole, each would read all of the file.
  askers.clear();
  const uint64_t before = IoBytes(daemon, "rchar");
  for (int round = 0; round < 100; ++round) Output(daemon.Ctl(small));
  EXPECT_LT(IoBytes(daemon, "rchar") - before, 2 * std::filesystem::file_size(file_));
}

}  // namespace
}  // namespace accelstat
