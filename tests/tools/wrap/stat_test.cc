#include <csignal>

#include "tests/e2e/harness/harness.h"

namespace accelstat {
namespace {

Json StatJson(const TestDaemon& daemon, const std::string& args) {
  const Outcome outcome = Shell(daemon.Ctl("stat --json " + args));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return Json::parse(outcome.err);
}

TEST(Stat, CountsOnlyWhatHappenedMeanwhile) {
  SKIP_UNLESS_ROOT();
  const TestDaemon daemon("--no-mount --idle --speed max --devices 2");
  const uint64_t cycles = Json::parse(Output("accelctl sim mobilenet --json"))["total_cycles"];
  const auto times = [&] { return ParseTpuUsage(Output(daemon.Ctl("get tpu_usage"))); };
  Output(daemon.Ctl("run mobilenet --count 5"));
  const uint64_t earlier = times()[0];
  Json summary = StatJson(daemon, "-- sh -c 'accelctl run mobilenet --count 2 && " + AsUser(5001) +
                                      "accelctl run mobilenet && accelctl clear inference_count'");
  ASSERT_EQ(summary["devices"].size(), 2u);
  const uint64_t own = times()[0] - earlier, other = times()[5001];
  ASSERT_GT(other, 0u);
  Json& first = summary["devices"][0];
  EXPECT_EQ(first["counters"]["inference_count"], 3);
  EXPECT_EQ(first["counters"]["tpu_active_cycle_count"], 3 * cycles);
  EXPECT_EQ(first["uid_us"], own);
  EXPECT_EQ(first["own_us"], own + other);
  EXPECT_EQ(first["busy_us"], own + other);
  EXPECT_EQ(first["stale"], false);
  EXPECT_EQ(summary["devices"][1]["counters"], Json::object());

  summary = StatJson(daemon, "--device 1 -- sleep 0.05");
  ASSERT_EQ(summary["devices"].size(), 1u);
  EXPECT_EQ(summary["devices"][0]["index"], 1);
  EXPECT_GE(summary["elapsed_ns"], 50'000'000);
}

TEST(Stat, CountsTheCommandsOrphansButNotTheRestOfItsUid) {
  const TestDaemon daemon("--no-mount --idle --speed max");
  const TempDir dir;
  const auto used_us = [&] {
    return ParseTpuUsage(Output(daemon.Ctl("get tpu_usage"))).begin()->second;
  };
  // It waits for the test, and then runs a job in a process whose parent has ended.
  Process stat(fmt::format(
      "cd {}; mkfifo go; exec {}", dir.path(),
      daemon.Ctl("stat --json -- sh -c 'echo up; cat go; (accelctl run mobilenet &) | cat'")));
  stat.WaitForOutput("up");
  Output(daemon.Ctl("run mobilenet --count 3"));
  const uint64_t beside_us = used_us();
  Output(": > " + dir / "go");
  ASSERT_EQ(stat.Wait(), 0);
  const Json device = Json::parse(stat.err())["devices"][0];
  EXPECT_GT(used_us(), beside_us);
  EXPECT_EQ(device["own_us"], used_us() - beside_us);
  EXPECT_EQ(device["uid_us"], used_us());
  EXPECT_DOUBLE_EQ(device["own_share"],
                   1 - static_cast<double>(beside_us) / static_cast<double>(used_us()));
}

TEST(Stat, WritesTheSummaryWhereAsked) {
  const TestDaemon daemon("--no-mount --idle --speed max");
  const TempDir dir;
  const Outcome saved =
      Shell(daemon.Ctl("stat -o " + dir / "out" + " -- accelctl run mobilenet --count 4"));
  EXPECT_EQ(saved.err, "");
  EXPECT_THAT(Slurp(dir / "out"), testing::ContainsRegex(" 4 +inference_count\n"));
  EXPECT_THAT(Slurp(dir / "out"), HasSubstr("100.0% of the busy time"));

  const Outcome bad_path = Shell(daemon.Ctl("stat -o " + dir / "no/out" + " -- echo ran"));
  EXPECT_EQ(bad_path.status, 1);
  EXPECT_EQ(bad_path.out, "");
  const Outcome full = Shell(daemon.Ctl("stat -o /dev/full -- true"));
  EXPECT_EQ(full.status, 1);
  EXPECT_THAT(full.err, testing::AllOf(HasSubstr("elapsed"), HasSubstr("No space left")));
  EXPECT_EQ(Shell(daemon.Ctl("stat -o /dev/full -- sh -c 'exit 7'")).status, 7);
}

TEST(Stat, MarksGapsAndStaleData) {
  const TestDaemon daemon("--no-mount --idle --max-age 0 --watchdog 10m");
  EXPECT_THAT(Shell(daemon.Ctl("stat -- sh -c 'accelctl inject crash; until accelctl get "
                               "firmware/gap_count | grep -q 1; do :; done'"))
                  .err,
              HasSubstr("gaps: 1;"));
  daemon.WaitForText("power/runtime_status", "suspended");
  EXPECT_THAT(Shell(daemon.Ctl("stat -- accelctl inject hang")).err, HasSubstr("stale:"));
  daemon.WaitForText("power/runtime_status", "error");
}

TEST(Stat, ALostDaemonDoesNotHideTheStatus) {
  TestDaemon daemon("--no-mount --idle");
  Process stat(
      "exec " +
      daemon.Ctl("stat -- sh -c 'trap \"kill \\$!; exit 5\" TERM; sleep 100 & echo up; wait'"));
  stat.WaitForOutput("up");
  EXPECT_EQ(daemon.Stop(SIGTERM), 0);
  stat.Signal(SIGTERM);
  EXPECT_EQ(stat.Wait(), 5);
  EXPECT_THAT(stat.err(), HasSubstr("not measured: "));
}

}  // namespace
}  // namespace accelstat
