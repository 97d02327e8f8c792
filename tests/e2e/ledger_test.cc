#include "tests/e2e/harness/harness.h"

namespace accelstat {
namespace {

// Synthetic: thousands of uids, preemption of both kinds, and jobs that join all clusters.
constexpr std::string_view kBusyScenario = R"(
  duration = "4s"
  [[tenant]]
  uid = -1000
  uids = 3000
  network = "transformer"
  rate = 800
  [[tenant]]
  uid = 70000
  network = "mobilenet"
  arrival = "poisson"
  rate = 100
  priority = "realtime"
  [[tenant]]
  uid = 70001
  network = "resnet18"
  rate = 30
  priority = "high"
  clusters = "all")";

class Ledger : public testing::TestWithParam<std::tuple<std::string, int>> {};

TEST_P(Ledger, EqualsTheDriversTotalsOnEachDevice) {
  const TempDir dir;
  const auto [chip, version] = GetParam();
  const std::string common = fmt::format("--chip {} --metrics-version {} ", chip, version);
  // The first is held, so that its whole run comes as one report of many buffers.
  TestFirmware held(common + "--speed 0 --scenario " + dir.Write("s.toml", kBusyScenario));
  TestFirmware paced(common + "--speed 20 --scenario contention");
  const TestDaemon daemon(
      fmt::format("--no-mount --poll 5ms --device {} {}", held.path(), paced.path()));
  Output(daemon.Ctl("--device 0 advance 1h") + " && " + daemon.Ctl("wait"));
  const Json first = daemon.CtlJson("stats"), second = daemon.CtlJson("stats --device 1");
  EXPECT_EQ(first["device"]["chip"], chip);
  EXPECT_EQ(first["device"]["metrics_version"], version);
  EXPECT_EQ(first["uids"].size(), 3002u);
  EXPECT_EQ(first["rejected"], Json::object());
  ExpectEqualsLedger(first, held.StopForLedger());
  ExpectEqualsLedger(second, paced.StopForLedger());
}

INSTANTIATE_TEST_SUITE_P(Chips, Ledger,
                         testing::Combine(testing::Values("janeiro", "rio"),
                                          testing::Values(1, 2)));

TEST(SimulatedTime, StandsStillUntilAdvanced) {
  const TempDir dir;
  const TestDaemon daemon("--no-mount --devices 2 --speed 0 --scenario " + dir.Write("s.toml", R"(
    [[tenant]]
    uid = 1
    network = "mobilenet"
    every = "100ms"
    count = 20)"));
  EXPECT_EQ(daemon.Number("inference_count"), 0u);
  Output(daemon.Ctl("advance 950ms"));  // Jobs came at 0, 100, ... 900 ms, and take a few ms.
  EXPECT_EQ(daemon.Number("inference_count", 0), 10u);
  EXPECT_EQ(daemon.Number("inference_count", 1), 10u);
  EXPECT_EQ(daemon.CtlJson("stats")["device"]["health"]["simulated_time_ns"], 950'000'000);
  EXPECT_THAT(Shell(daemon.Ctl("wait --timeout 10ms")).err, HasSubstr("did not end"));
  Process waiter(daemon.Ctl("wait"));
  Output(daemon.Ctl("advance 10s"));
  EXPECT_EQ(waiter.Wait(), 0);
  EXPECT_EQ(daemon.Number("inference_count"), 20u);
}

TEST(SimulatedTime, WaitingForAnEndlessScenarioIsAnError) {
  const TestDaemon daemon("--no-mount");
  EXPECT_THAT(Shell(daemon.Ctl("wait")).err, HasSubstr("never ends"));
}

TEST(StartUp, ABadScenarioIsNamedAndNothingIsLeft) {
  const TempDir dir;
  const Outcome outcome = Shell(fmt::format("acceld --no-mount --socket {} --scenario {}",
                                            dir / "s", dir.Write("s.toml", "duraton = 1")));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("did you mean 'duration'?"));
  EXPECT_FALSE(std::filesystem::exists(dir / "s"));
}

TEST(StartUp, FirmwareTakesOneDriverAtATime) {
  const TempDir dir;
  const TestFirmware firmware("--idle");
  const TestDaemon daemon("--no-mount --device " + firmware.path());
  EXPECT_THAT(
      Shell(fmt::format("acceld --no-mount --socket {} --device {}", dir / "s", firmware.path()))
          .err,
      HasSubstr("another driver is attached"));
  EXPECT_EQ(daemon.Number("firmware/crash_count"), 0u);
}

}  // namespace
}  // namespace accelstat
