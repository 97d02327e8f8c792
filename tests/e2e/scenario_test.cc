#include <fmt/ranges.h>

#include "tests/e2e/harness/harness.h"

namespace accelstat {
namespace {

TEST(Scenarios, GiveTheSameTotalsAtAnySpeedAndRateOfReading) {
  Json offline = Json::parse(Output("accelctl sim contention --chip rio --json"));
  offline["metrics"].erase("device_utilization");
  offline["metrics"].erase("tpu_utilization");
  for (const char* pace : {"--speed max", "--speed 25 --poll 1ms", "--speed 1000 --poll 1h"}) {
    const TestDaemon daemon(std::string("--no-mount --chip rio --scenario contention ") + pace);
    Output(daemon.Ctl("wait"));
    ExpectEqualsLedger(daemon.CtlJson("stats"), offline);
  }
}

TEST(Scenarios, EachShippedOneShowsWhatItSays) {
  const auto run = [](const std::string& name) {
    return Json::parse(Output("accelctl sim --json " + name));
  };
  const Json contention = run("contention")["metrics"];
  EXPECT_GT(contention["hardware_preempt_count"], 0);
  EXPECT_GT(contention["context_preempt_count"], contention["hardware_preempt_count"]);
  EXPECT_GT(run("throttling")["metrics"]["tpu_throttle_stall_count"], 0);
  EXPECT_LT(run("cache-thrash --duration 1s")["metrics"]["param_cache_miss_count"], 100);
  const Json thrash = run("cache-thrash")["metrics"];
  EXPECT_GT(thrash["param_cache_miss_count"], thrash["param_cache_hit_count"]);
  EXPECT_EQ(run("many-uids")["uids"].size(), 5000u);
  EXPECT_THAT(Shell("accelctl sim default").err, HasSubstr("never ends"));
}

TEST(Scenarios, TheTimelineHasNamedTracksAndStalls) {
  const TempDir dir;
  const Json totals =
      Json::parse(Output("accelctl sim default --duration 200ms --json --trace " + dir / "t"));
  std::set<std::string> tracks, causes;
  double busy_us = 0, booked_us = 0;
  for (const Json& event : Json::parse(Slurp(dir / "t"))) {
    const std::string name = event["name"];
    if (name == "thread_name") tracks.insert(event["args"]["name"].get<std::string>());
    if (name == "stall") causes.insert(event["args"]["cause"].get<std::string>());
    if (name.starts_with("uid ")) busy_us += event["dur"].get<double>();
  }
  for (const Json& row : totals["uids"]) {
    for (const double time_us : row["time_us"]) booked_us += time_us;
  }
  EXPECT_THAT(tracks, testing::ElementsAre("cluster 0", "dma"));
  EXPECT_THAT(causes,
              testing::ElementsAre("load weights", "restore", "save", "stream activations"));
  EXPECT_NEAR(busy_us, booked_us,
              25);  // Rounding: under 1 us for each uid and frequency, 1 ns a span.
}

TEST(Scenarios, ALongerTraceHasASliceForEachJob) {
  const TempDir dir;
  dir.Write("net.csv",
            "Layer,M,N,K\n" +
                fmt::format("{}", fmt::join(std::vector<std::string>(100, "a,130,64,128\n"), "")));
  const std::string run = fmt::format(
      "accelctl sim {} --trace {}",
      dir.Write("s.toml",
                "duration = \"1s\"\n[[tenant]]\nuid = 7\nnetwork = \"net.csv\"\nrate = 500\n"),
      dir / "t");
  EXPECT_THAT(Shell(run).err, HasSubstr("--trace-detail adds"));
  size_t jobs = 0;
  for (const Json& event : Json::parse(Slurp(dir / "t"))) {
    if (event["ph"] != "X") continue;
    ++jobs;
    EXPECT_EQ(event["args"]["layers"], 100);
    // One fold of 3 x 128 + 130 - 2 cycles, less one, on half of the columns.
    EXPECT_NEAR(event["args"]["overall_util_percent"], 50.0 * 130 / 511, 0.005);
  }
  EXPECT_EQ(jobs, 500u);
  EXPECT_EQ(Output(run + " --trace-detail >/dev/null && grep -c '\"m\":130,\"n\":64' " + dir / "t"),
            "50000\n");
}

TEST(Scenarios, ATimedReplayTellsHowFarItHasPlayed) {
  const TempDir dir;
  Output("accelctl sim contention --record " + dir / "r");
  const TestDaemon daemon("--no-mount --speed 0 --replay " + dir / "r");
  Output(daemon.Ctl("advance 2s"));
  // To within the 100 ms between its reports.
  EXPECT_NEAR(daemon.CtlJson("stats")["device"]["health"]["simulated_time_ns"].get<double>(), 2e9,
              1e8);
}

TEST(Scenarios, FirmwareThatCannotKeepUpReportsItsLagAndAnswers) {
  const TestDaemon daemon("--no-mount --speed 1000000");
  Client client = daemon.Connect();
  WaitUntil("a fresh answer tells of a lag", [&] {
    const accel::v1::Health health = Must(client.Snapshot()).device().health();
    return health.lag_ns() > 3'600'000'000'000 && health.status() == "ok" && !health.stale();
  });
  EXPECT_THAT(Output(daemon.Ctl("stats")), HasSubstr("behind --speed"));
}

}  // namespace
}  // namespace accelstat
