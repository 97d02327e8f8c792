#include "proto/base/text.h"
#include "tests/daemon/store/uid_times.h"
#include "tools/accelctl/history/moment.h"
#include "tools/accelctl/history/report_text.h"

namespace accelstat {
namespace {

TEST(Report, ReadsTimesAgoAndDates) {
  constexpr int64_t kMidnight = 1'740'787'200;  // date -ud 2025-03-01 +%s
  const std::map<std::string, int64_t> cases = {{"2h", 10'000 - 7200},
                                                {"7d", 0},
                                                {"now", 10'000},
                                                {"2025-03-01", kMidnight},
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
  EXPECT_THAT(Output(daemon.Ctl("report --csv")),
              HasSubstr(fmt::format("Z,0,\"root\",{}\n", root)));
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
}

}  // namespace
}  // namespace accelstat
