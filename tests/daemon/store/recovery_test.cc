#include "daemon/store/recovery.h"

#include <csignal>

#include "daemon/store/database.h"
#include "proto/base/file.h"
#include "tests/daemon/store/uid_times.h"

namespace accelstat {
namespace {

class Damage : public testing::Test {
 protected:
  UidTimes LeaveState(int signal) {
    TestDaemon daemon(args_);
    Output(daemon.Ctl("advance 1s"));
    UidTimes times = TimesOfTotals(daemon.CtlJson("stats"));
    daemon.Stop(signal);
    return times;
  }

  // Returns what was recovered, having checked that the daemon marks the gap and saves again.
  UidTimes Recover() {
    const std::string damaged = Slurp(file_);
    TestDaemon daemon(args_);
    UidTimes recovered = TimesOfTotals(daemon.CtlJson("stats"));
    Output(daemon.Ctl("advance 1s"));
    const Json before = daemon.CtlJson("stats");
    daemon.Stop(SIGKILL);
    daemon.Start(args_);
    EXPECT_EQ(TimesOfTotals(daemon.CtlJson("stats")), TimesOfTotals(before));
    EXPECT_GT(before["device"]["health"]["gap_count"], 0);
    const Json recoveries = daemon.CtlJson("status")["recoveries"];
    EXPECT_EQ(recoveries.size(), 1u);
    EXPECT_TRUE(Slurp(state_ / recoveries.at(0)["folder"].get<std::string>() + "/state.db") ==
                damaged);
    EXPECT_THAT(Shell(daemon.Ctl("report")).err, HasSubstr("usage before then may be missing"));
    return recovered;
  }

  TempDir state_;
  std::string file_ = state_ / "state.db";
  std::string args_ = "--no-mount --speed 0 --state " + state_.path();
};

TEST_F(Damage, ToTheHeaderLosesNothing) {
  const UidTimes times = LeaveState(SIGTERM);
  Must(WriteFile(file_, Slurp(file_).replace(0, 4096, 4096, 'x')));
  const Outcome report = Shell("accelctl report --json --state " + state_.path());
  EXPECT_EQ(report.status, 1);
  EXPECT_THAT(report.err, HasSubstr("the report has what could be read"));
  EXPECT_EQ(TimesOfReport(Json::parse(report.out)), times);
  EXPECT_EQ(Recover(), times);
}

TEST_F(Damage, ToTheTotalsIsMadeGoodFromTheHistory) {
  const UidTimes times = LeaveState(SIGTERM);
  Must(WriteFile(file_, Slurp(file_).replace(4096, 4096, 4096, '\0')));
  EXPECT_EQ(Recover(), times);
}

TEST_F(Damage, ToTheFileLeavesWhatItsLogHas) {
  const UidTimes times = LeaveState(SIGKILL);
  Must(WriteFile(file_, ""));
  EXPECT_EQ(Recover(), times);
}

TEST_F(Damage, ToEverythingStartsAfreshAndSaves) {
  Must(WriteFile(file_, std::string(30'000, 'x')));
  Must(WriteFile(file_ + "-wal", std::string(9000, 'y')));
  EXPECT_THAT(Shell("accelctl report --state " + file_).err,
              HasSubstr("not a state, or is too damaged"));
  EXPECT_EQ(Recover(), UidTimes());
}

TEST_F(Damage, ToAnyOnePageCostsLittleAndInventsNothing) {
  constexpr int kMinutes = 1000;
  History history(100'000);
  for (int minute = 0; minute < kMinutes; ++minute)
    history.Add(0, 60 * minute, {.charges = {{minute, 0, 7}}});
  const std::string image = Must(StateImage({.history = history.buckets()}));
  std::multiset<size_t> kept;
  for (size_t at = 0; at < image.size(); at += 4096) {
    Must(WriteFile(file_, std::string(image).replace(at, 4096, 4096, '\xff')));
    const FoundState found = Must(ReadOrSalvageState(file_, {}));
    EXPECT_NE(found.damage, "");
    for (const auto& [key, bucket] : found.state.history) {
      ASSERT_EQ(bucket->at(0).uid * 60, key.start);
      ASSERT_EQ(bucket->at(0).amount.time_us, 7u);
    }
    kept.insert(found.state.history.size());
  }
  // A page holds under 100 rows. The one exception is the page that lists the others.
  EXPECT_GT(*std::next(kept.begin()), kMinutes - 100u);
}

}  // namespace
}  // namespace accelstat
