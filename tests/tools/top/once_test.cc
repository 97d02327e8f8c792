#include "tests/e2e/harness/harness.h"

namespace accelstat {
namespace {

TEST(TopOnce, SharesAreTheScenariosCyclesOverTheClockAndClusters) {
  const TempDir dir;
  // One fold of 382 + 619 - 1 = 1,000 cycles.
  dir.Write("fold.csv", "Layer,M,N,K,\nonly,619,128,128,\n");
  const std::string tenants = R"(
    tenant = [{uid = 0, network = "fold.csv", rate = 4000},
              {uid = 54321, network = "fold.csv", rate = 12000}])";
  for (const auto& [chip, clusters] : {std::pair("janeiro", 1), std::pair("rio", 3)}) {
    const std::string options = fmt::format("--no-mount --chip {} ", chip);
    const int khz = TestDaemon(options + "--idle").CtlJson("stats")["frequencies_khz"][1];
    const TestDaemon daemon(
        options + "--speed 3 --scenario " +
        dir.Write("pinned.toml", fmt::format("device.frequency_khz = {}{}", khz, tenants)));
    const Json frame = daemon.CtlJson("top --interval 500ms");
    const double one = 4000.0 * 1000 / (khz * 1e3) / clusters;
    ASSERT_EQ(frame["users"].size(), 2u);
    EXPECT_EQ(frame["users"][0]["name"], nullptr);
    EXPECT_NEAR(frame["users"][0]["share"], 3 * one, one / 25);
    EXPECT_EQ(frame["users"][1]["name"], "root");
    EXPECT_NEAR(frame["users"][1]["share"], one, one / 50);
    EXPECT_NEAR(frame["devices"][0]["busy"], 4 * one, one / 25);
    EXPECT_EQ(frame["users"][1]["dram_bytes"], daemon.CtlJson("mem dram")["uids"][0]["bytes"]);
  }
}

TEST(TopOnce, LeavesAUtilizationUnreadAndInventsNoRateWithoutTime) {
  SKIP_WITHOUT_FUSE();
  const TestDaemon daemon("--speed 0");
  Output(daemon.Ctl("advance 2s"));
  const uint64_t before = daemon.Number("tpu_utilization");
  ASSERT_GT(before, 0u);
  const Json frame = daemon.CtlJson("top --interval 10ms");
  EXPECT_EQ(frame["devices"][0]["paused"], true);
  EXPECT_EQ(frame["users"][0]["share"], nullptr);
  EXPECT_GT(frame["users"][0]["time_us"], 0);
  EXPECT_EQ(std::stoull(Slurp(daemon.Usage("tpu_utilization"))), before);
}

TEST(TopOnce, APipeGetsPlainTextAndAsciiOutsideUtf8) {
  const TestDaemon daemon("--no-mount --devices 2");
  const std::string text = Output("LC_ALL=C " + daemon.Ctl("top --interval 100ms --sort uid"));
  EXPECT_THAT(text, testing::MatchesRegex("accel0 [ -~\n]*accel1 [ -~\n]*UID\\^[ -~\n]*"));
  EXPECT_THAT(Output(daemon.Ctl("top --interval 10ms --device 1")),
              testing::AllOf(HasSubstr("SHARE▼"), HasSubstr("accel1"), Not(HasSubstr("accel0"))));
}

TEST(TopOnce, RefusesBadOptionsAndAMissingDaemon) {
  const TempDir dir;
  const std::string top = "accelctl --socket " + dir / "none" + " top ";
  EXPECT_EQ(Shell(top).status, 1);
  EXPECT_THAT(Shell(top).err, HasSubstr("start acceld"));
  EXPECT_THAT(Shell(top + "--sort shar").err, HasSubstr("did you mean 'share'"));
  EXPECT_EQ(Shell(top + "--interval 0").status, 2);
}

}  // namespace
}  // namespace accelstat
