#include "proto/base/cli/moment.h"
#include "proto/base/text.h"
#include "proto/base/uid.h"
#include "tests/daemon/store/uid_times.h"
#include "tools/accelctl/history/report_text.h"
#include "tools/accelctl/table.h"

namespace accelstat {
namespace {

TEST(Report, ReadsTimesAgoAndDates) {
  constexpr int64_t kMidnight = 1'740'787'200;  // date -ud 2025-03-01 +%s
  const std::map<std::string, int64_t> cases = {{"2h", 10'000 - 7200},
                                                {"7d", 0},
                                                {"now", 10'000},
                                                {"2025-03-01", kMidnight},
                                                {"2025-03", kMidnight},
                                                {" 2025-03-01 00:02 UTC", kMidnight + 120},
                                                {"2025-03-01T00:00:07Z", kMidnight + 7},
                                                {"2025-03-01T01:00+01:00", kMidnight}};
  for (const auto& [text, unix_s] : cases)
    EXPECT_EQ(Must(ParseMoment(text, 10'000)), unix_s) << text;
  for (const char* text : {"", "2025", "2025-02-30", "1969-01-01", "-2h", "infinite-future"}) {
    EXPECT_THAT(ErrorOf(ParseMoment(text, 0)), HasSubstr("neither a time ago")) << text;
  }
}

TEST(Report, NamesStayTextInCsv) {
  EXPECT_EQ(CsvText("a,\"b\""), R"("a,""b""")");
  EXPECT_EQ(CsvText("=1+1"), R"("'=1+1")");
  EXPECT_EQ(CsvText(" @x"), R"("' @x")");
  EXPECT_EQ(CsvText("www-data"), R"("www-data")");
}

TEST(Report, CoversTheDaemonsLifetimeWithoutState) {
  const TempDir dir;
  const TestDaemon daemon("--no-mount --devices 2 --speed 0 --scenario " + dir.Write("s.toml", R"(
    [[tenant]]
    uid = 0
    uids = 2
    network = "mobilenet"
    every = "10ms")"));
  Output(daemon.Ctl("--device 0 advance 1s") + " && " + daemon.Ctl("--device 1 advance 2s"));
  UidTimes first = TimesOfTotals(daemon.CtlJson("stats")),
           second = TimesOfTotals(daemon.CtlJson("stats --device 1"));
  const uint64_t root = first.at(0) + second.at(0);
  EXPECT_EQ(TimesOfReport(daemon.CtlJson("report --device 1 --by minute --since 1h")), second);
  EXPECT_EQ(TimesOfReport(daemon.CtlJson("report --uid root")), (UidTimes{{0, root}}));
  EXPECT_THAT(Output(daemon.Ctl("report --csv")), HasSubstr(fmt::format("Z,0,\"root\",{},", root)));
  EXPECT_THAT(Output(daemon.Ctl("report --by day")), testing::ContainsRegex("UTC.*day +0 +root"));
  EXPECT_THAT(Output(daemon.Ctl("report --until 1h")), HasSubstr("no device time"));
  for (const char* wrong :
       {"--by week", "--uid no-such-user", "--csv --json", "--since 1h --until 2h"}) {
    EXPECT_EQ(Shell(daemon.Ctl("report ") + wrong).status, 2) << wrong;
  }
  EXPECT_EQ(Shell(daemon.Ctl("report --device 2")).status, 1);
}

TEST(Report, CoversAReplay) {
  const TestDaemon daemon("--no-mount --replay " + SourcePath("tests/data/usage/janeiro-v2.bin"));
  const UidTimes totals = TimesOfTotals(daemon.CtlJson("stats"));
  EXPECT_FALSE(totals.empty());
  EXPECT_EQ(TimesOfReport(daemon.CtlJson("report")), totals);
  EXPECT_EQ(TimesOfReport(daemon.CtlJson("report --since 1h")), UidTimes{});
}

// It starts at 2023-11-14T22:13:20Z with 5000 us of uid 1000. Then 1000 uses 1500, and 2000 uses
// 250.
std::string ReplayOfSample(const std::string& more = "") {
  return fmt::format("--no-mount {} --replay {}", more, SourcePath("tests/data/recordings/v1.rec"));
}

TEST(Report, AReplaysUsageHasItsRecordedDateOrNone) {
  const TestDaemon daemon(ReplayOfSample("--devices 2"));
  const Outcome report = Shell(daemon.Ctl("report --device 1 --by minute --csv | cut -d, -f1,3,5"));
  EXPECT_EQ(report.out,
            "start,uid,time_us\n"
            "1970-01-01T00:00:00Z,1000,5000\n"
            "2023-11-14T22:13:00Z,1000,1500\n"
            "2023-11-14T22:13:00Z,2000,250\n");
  EXPECT_THAT(report.err, HasSubstr("is listed under 1970"));

  const TestDaemon timed(ReplayOfSample("--speed 0"));
  EXPECT_EQ(TimesOfReport(timed.CtlJson("report --since 1h")), UidTimes{});
  Output(timed.Ctl("advance 1s"));
  EXPECT_EQ(TimesOfReport(timed.CtlJson("report --since 1h")), (UidTimes{{1000, 1500}}));
}

TEST(Report, ABoundaryMovesOnlyIfItMustAndThenWarns) {
  const TestDaemon daemon(ReplayOfSample());
  const auto report = [&](const std::string& range) {
    return Shell(daemon.Ctl("report --uid 2000 --by day " + range));
  };
  for (const char* empty :
       {"--since 2023-11-01 --until 2023-11-14T00:00-05:00", "--since 2023-11-14T22:14"}) {
    EXPECT_THAT(report(empty).out, HasSubstr("no device time"));
    EXPECT_EQ(report(empty).err, "");
  }
  EXPECT_THAT(report("--since 2023-11-14T00:00-05:00").out,
              testing::ContainsRegex("2023-11-14T05:00:00Z +19h +2000 .*0.000000069"));

  const Outcome before = report("--until 2023-11-14T22:13:50"),
                after = report("--since 2023-11-14T22:13:50");
  const std::string moved = " moved from 2023-11-14T22:13:50Z to 2023-11-14T22:13:00Z";
  EXPECT_THAT(before.out, HasSubstr("no device time"));
  EXPECT_THAT(before.err, HasSubstr("--until" + moved));
  EXPECT_THAT(after.out, HasSubstr("total: 0.000000069 h"));
  EXPECT_THAT(after.err, HasSubstr("--since" + moved));
}

TEST(Report, ALargeUidIsShownAsLinuxShowsIt) {
  for (const uint32_t uid : {0u, 2'147'483'647u, 2'147'483'649u, 4'000'000'000u, 4'294'967'294u}) {
    EXPECT_EQ(ShownUid(static_cast<int32_t>(uid)), uid);
  }
  for (const int32_t uid : {-1, -7, INT32_MIN}) EXPECT_EQ(ShownUid(uid), uid);

  SKIP_UNLESS_ROOT();
  const TestDaemon daemon("--no-mount --idle");
  const std::string user = AsUser(3'000'000'000) + ProgramPath("accelctl");
  Output(user + " run mobilenet --socket " + daemon.socket());
  for (const char* command :
       {"report", "report --csv", "report --json --uid 3000000000", "stats", "stats --json",
        "top --once", "top --once --json", "watch --count 1"}) {
    EXPECT_THAT(Output(daemon.Ctl(command)), HasSubstr("3000000000")) << command;
  }
  EXPECT_THAT(Shell(user + " --socket " + daemon.socket() + " stat -- true").err,
              HasSubstr("uid 3000000000"));
}

TEST(Report, NamesAreFoundAmongManyUidsWithoutOne) {
  for (int64_t uid = 3'000'000'000; uid < 3'000'065'000; ++uid) ASSERT_EQ(UserName(uid), "");
  EXPECT_EQ(UserName(0), "root");
}

}  // namespace
}  // namespace accelstat
