#include <csignal>
#include <random>

#include "proto/base/file.h"
#include "tests/daemon/store/test_history.h"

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

  size_t FirstPageOf(const std::string& table) const {
    const auto page =
        Must(Must(Sql::OpenFile(file_, false))
                 ->Number("SELECT rootpage FROM sqlite_master WHERE name = ?", {table}));
    return static_cast<size_t>(page.value() - 1) * kPageBytes;
  }
  void SpoilFirstPageOf(const std::string& table) const {
    Must(WriteFile(file_, Slurp(file_).replace(FirstPageOf(table), kPageBytes, kPageBytes, '\0')));
  }
  void ChangeFirstPageOf(const std::string& table, size_t at, int by) const {
    std::string image = Slurp(file_);
    char& byte = image[FirstPageOf(table) + at];
    byte = static_cast<char>(byte + by);
    Must(WriteFile(file_, image));
  }

  static constexpr size_t kPageBytes = 1024;
  TempDir state_;
  std::string file_ = state_ / "state.db";
  std::string args_ = "--no-mount --speed 0 --state " + state_.path();
};

TEST_F(Damage, ToTheHeaderLosesNothing) {
  const UidTimes times = LeaveState(SIGTERM);
  Must(WriteFile(file_, Slurp(file_).replace(0, kPageBytes, kPageBytes, 'x')));
  const Outcome report = Shell("accelctl report --json --state " + state_.path());
  EXPECT_EQ(report.status, 1);
  EXPECT_THAT(report.err, HasSubstr("the report has what could be read"));
  EXPECT_EQ(TimesOfReport(Json::parse(report.out)), times);
  EXPECT_EQ(Recover(), times);
}

TEST_F(Damage, ToTheTotalsIsMadeGoodFromTheHistory) {
  const UidTimes times = LeaveState(SIGTERM);
  SpoilFirstPageOf("totals");
  EXPECT_EQ(Recover(), times);
}

TEST_F(Damage, ToTheDevicesIsMadeGoodFromTheHistory) {
  const UidTimes times = LeaveState(SIGTERM);
  SpoilFirstPageOf("devices");
  EXPECT_EQ(Recover(), times);
}

TEST_F(Damage, ToTheFileLeavesWhatItsLogHas) {
  const UidTimes times = LeaveState(SIGKILL);
  Must(WriteFile(file_, ""));
  EXPECT_EQ(Recover(), times);
}

// The start does not read the history, so the first bill meets the damage.
TEST_F(Damage, ToTheHistoryIsRecoveredByTheBillThatMeetsItAndShowsAsAGap) {
  const UidTimes times = LeaveState(SIGTERM);
  SpoilFirstPageOf("usage");
  const TestDaemon daemon(args_ + " --idle");
  const Json report = daemon.CtlJson("report");
  EXPECT_EQ(report["rows"].size(), 0u);
  EXPECT_EQ(report["gaps"].at(0)["cause"], "damaged");
  EXPECT_EQ(report["recoveries"].size(), 1u);
  EXPECT_EQ(TimesOfTotals(daemon.CtlJson("stats")), times);
}

TEST_F(Damage, ToEverythingStartsAfreshAndSaves) {
  Must(WriteFile(file_, std::string(30'000, 'x')));
  Must(WriteFile(file_ + "-wal", std::string(9000, 'y')));
  EXPECT_THAT(Shell("accelctl report --state " + file_).err,
              HasSubstr("not a state, or is too damaged"));
  EXPECT_EQ(Recover(), UidTimes());
}

// Each of 300 minutes has 7 us of a job and a uid of its own.
class DamagedImage : public Damage {
 protected:
  static constexpr int kMinutes = 300;

  DamagedImage() {
    TestHistory history;
    for (int minute = 0; minute < kMinutes; ++minute) {
      history.Add(60 * minute, {minute, fmt::format("slurm:{}", minute)}, 7);
    }
    image_ = history.Image();
    request_.set_by(accel::v1::HistoryRequest::MINUTE);
    request_.set_per_job(true);
  }

  // Checks that nothing is invented, and that a gap covers each minute that is lost.
  int MinutesKept(const std::string& image) {
    Must(WriteFile(file_, image));
    const auto [bill, damage] = BillOfFile(file_, request_);
    std::set<int64_t> known;
    for (const accel::v1::HistoryRow& row : bill.rows()) {
      EXPECT_EQ(row.uid() * 60, row.start_unix_s());
      EXPECT_EQ(row.time_us(), 7u);
      EXPECT_THAT(row.job(), testing::AnyOf(fmt::format("slurm:{}", row.uid()), "(others)"));
      known.insert(row.start_unix_s());
    }
    for (const accel::v1::Gap& gap : bill.gaps()) {
      for (int64_t at = gap.start_unix_s(); at < std::min<int64_t>(gap.end_unix_s(), 60 * kMinutes);
           at += 60) {
        known.insert(at);
      }
    }
    EXPECT_EQ(known.size(), size_t{kMinutes});
    EXPECT_TRUE(bill.rows_size() == kMinutes || !damage.empty());
    return bill.rows_size();
  }

  std::string image_;
  accel::v1::HistoryRequest request_;
};

TEST_F(DamagedImage, AnyOnePageCostsLittleAndInventsNothing) {
  std::multiset<int> kept;
  for (size_t at = 0; at < image_.size(); at += kPageBytes) {
    SCOPED_TRACE(at);
    kept.insert(MinutesKept(std::string(image_).replace(at, kPageBytes, kPageBytes, '\xff')));
  }
  // A page holds under 50 rows. The one exception is the page that lists the others.
  EXPECT_GT(*std::next(kept.begin()), kMinutes - 50);
}

// Bytes 3 and 4 of a page count its rows, and SQLite believes them.
TEST_F(DamagedImage, APageThatForgetsARowLeavesAGap) {
  for (size_t at = image_.size() / 2 / kPageBytes * kPageBytes; at < image_.size();
       at += kPageBytes) {
    std::string image = image_;
    --image[at + 4];
    SCOPED_TRACE(at);
    MinutesKept(image);
  }
}

TEST_F(Damage, ThatABackupFindsIsRecovered) {
  LeaveState(SIGTERM);
  ChangeFirstPageOf("usage", 4, -1);
  const TestDaemon daemon(args_ + " --idle");
  const TempDir dir;
  EXPECT_THAT(Output(daemon.Ctl("backup " + dir / "copy") + " 2>&1"), HasSubstr("recovers it"));
  EXPECT_EQ(
      Json::parse(Output("accelctl report --json --state " + dir / "copy"))["gaps"].at(0)["cause"],
      "damaged");
}

TEST_F(Damage, ToTheGapsIsAGap) {
  LeaveState(SIGKILL);
  LeaveState(SIGTERM);
  const std::string image = Slurp(file_);
  for (const auto& [at, by] : {std::pair(size_t{4}, -1), {kPageBytes - 10, 1}}) {
    Must(WriteFile(file_, image));
    ChangeFirstPageOf("gaps", at, by);
    const TestDaemon daemon(args_ + " --idle");
    EXPECT_THAT(daemon.CtlJson("report")["gaps"].dump(), HasSubstr("damaged")) << at;
  }
}

TEST_F(DamagedImage, AChangedByteInTheRowsIsNeverBilled) {
  std::mt19937 random(4);
  for (int round = 0; round < (kSanitized ? 30 : 300); ++round) {
    // The second half of the file has only rows, and those fill each page from its end.
    const size_t page =
        image_.size() / kPageBytes - 1 - random() % (image_.size() / kPageBytes / 2);
    const size_t at = (page + 1) * kPageBytes - 1 - random() % 500;
    std::string image = image_;
    image[at] = static_cast<char>(image[at] ^ static_cast<char>(1 + random() % 255));
    SCOPED_TRACE(at);
    MinutesKept(image);
  }
}

}  // namespace
}  // namespace accelstat
