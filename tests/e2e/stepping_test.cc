// Time and users in tests: --step, --as-uid and --clock.
#include <csignal>

#include "tests/e2e/harness/harness.h"

namespace accelstat {
namespace {

TEST(Stepping, MovesHeldTimeToTheJobsEndAndNoFurther) {
  const TestDaemon daemon("--no-mount --speed 0 --scenario default");
  const Json run = daemon.CtlJson("run mobilenet --step --as-uid 4294967294");
  const Json stats = daemon.CtlJson("stats");
  EXPECT_EQ(run["uid"], 4294967294u);
  EXPECT_EQ(stats["uids"][0]["uid"], 4294967294u);
  EXPECT_EQ(stats["device"]["health"]["simulated_time_ns"], run["latency_ns"]["max"]);
  Output(daemon.Ctl("advance 5ns"));
  EXPECT_EQ(daemon.CtlJson("stats")["device"]["health"]["simulated_time_ns"],
            run["latency_ns"]["max"].get<uint64_t>() + 5);
}

TEST(Stepping, WithoutItARunSaysWhyItWaits) {
  const TestDaemon daemon("--no-mount --speed 0 --idle");
  Process run("exec " + daemon.Ctl("run mobilenet"));
  WaitUntil("it says why", [&] { return run.err().find("time is held") != std::string::npos; });
  Output(daemon.Ctl("advance 1s"));
  EXPECT_EQ(run.Wait(), 0);
}

TEST(Stepping, IsForAdminsAsIsAnotherUid) {
  SKIP_UNLESS_ROOT();
  const TestDaemon daemon("--no-mount --idle --speed max");
  const TempDir dir;
  std::filesystem::copy(ProgramPath("accelctl"), dir.path());
  const std::string run = fmt::format("{}{} --socket {} run mobilenet ", AsUser(5001),
                                      dir / "accelctl", daemon.socket());
  EXPECT_THAT(Shell(run + "--as-uid 5002").err, HasSubstr("uid 5001 may not act as another uid"));
  EXPECT_THAT(Shell(run + "--step").err, HasSubstr("uid 5001 may not step time"));
  EXPECT_EQ(Shell(run + "--as-uid 5001").status, 0);
  EXPECT_THAT(Shell(daemon.Ctl("run mobilenet --as-uid 2147483648")).err, HasSubstr("evicted"));
}

class SimulatedClock : public testing::Test {
 protected:
  // One job at the start, and then every ten hours for 30 days.
  std::string Flags(const std::string& speed) const {
    const std::string scenario = dir_.Write(
        "s.toml",
        "duration = \"720h\"\n[[tenant]]\nuid = 7\nnetwork = \"mobilenet\"\nevery = \"10h\"\n");
    return fmt::format("--no-mount --clock 2031-01-20T13:59:59 --speed {} --scenario {} --state {}",
                       speed, scenario, dir_ / "state");
  }

  // In the others, the tenant only holds the device.
  static std::vector<Json> BusyMinutes(const TestDaemon& daemon, const std::string& range = "") {
    std::vector<Json> rows = daemon.CtlJson("report --by minute " + range)["rows"];
    std::erase_if(rows, [](const Json& row) { return row["time_us"] == 0; });
    return rows;
  }

  static void ExpectEachJobInItsMinute(const TestDaemon& daemon) {
    constexpr int64_t kFirstMinute = 1'926'683'940;  // date -ud 2031-01-20T13:59 +%s
    const std::vector<Json> rows = BusyMinutes(daemon);
    ASSERT_EQ(rows.size(), 72u);
    for (size_t i = 0; i < rows.size(); ++i) {
      EXPECT_EQ(rows[i]["start_unix_s"], kFirstMinute + static_cast<int64_t>(i) * 36'000);
      EXPECT_NEAR(rows[i]["time_us"], 395'105 / 226.0, 1);  // Its cycles, at 226 MHz.
    }
  }

  TempDir dir_;
};

TEST_F(SimulatedClock, OneAdvanceBooksEachJobAtItsDate) {
  TestDaemon daemon(Flags("0"));
  Output(daemon.Ctl("advance 30d"));
  ExpectEachJobInItsMinute(daemon);
  EXPECT_EQ(BusyMinutes(daemon, "--since 25h").size(), 2u) << "by the daemon's date";
  daemon.Stop(SIGKILL);
  daemon.Start("--no-mount --idle --state " + dir_ / "state");
  ExpectEachJobInItsMinute(daemon);
}

TEST_F(SimulatedClock, SoDoesARunAtFullSpeed) {
  const TestDaemon daemon(Flags("max"));
  Output(daemon.Ctl("wait"));
  ExpectEachJobInItsMinute(daemon);
}

TEST_F(SimulatedClock, AJobThatSpansMinutesIsSharedBetweenThem) {
  const TestDaemon daemon("--no-mount --idle --speed 0 --clock 2031-01-31T23:59:59");
  Output(daemon.Ctl("advance 998ms") + " && " + daemon.Ctl("run mobilenet --step"));
  const Json rows = daemon.CtlJson("report --by day")["rows"];
  ASSERT_EQ(rows.size(), 2u);
  EXPECT_EQ(rows[1]["start"], "2031-02-01T00:00:00Z");
  EXPECT_EQ(rows[0]["time_us"].get<int>() + rows[1]["time_us"].get<int>(), 395'105 / 226);
}

TEST_F(SimulatedClock, NeedsADateAndFirmwareOfItsOwn) {
  for (const std::string flags :
       {"--clock soon", "--clock 9500-01-01", "--clock now --replay a", "--clock now --device a"}) {
    const Outcome outcome = Shell("acceld --no-mount " + flags);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("--clock")) << flags;
  }
}

}  // namespace
}  // namespace accelstat
