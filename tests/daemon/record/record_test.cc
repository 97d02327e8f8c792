#include <csignal>

#include "tests/daemon/record/sample.h"

namespace accelstat {
namespace {

class Record : public testing::Test {
 protected:
  std::unique_ptr<Process> StartRecording(const TestDaemon& daemon) const {
    auto recorder = std::make_unique<Process>("exec " + daemon.Ctl("record " + path_));
    WaitUntil("the recording has begun", [this] { return std::filesystem::exists(path_); });
    return recorder;
  }

  TempDir dir_;
  std::string path_ = dir_ / "run.rec";
};

TEST_F(Record, ReplaysToTheTotalsOfTheLiveRun) {
  for (const std::string chip : {"janeiro --metrics-version 1", "rio"}) {
    std::filesystem::remove(path_);
    const TestDaemon daemon("--no-mount --speed 0 --chip " + chip);
    Output(daemon.Ctl("advance 1s") + " && " + daemon.Ctl("inject bad-size"));
    const auto recorder = StartRecording(daemon);
    Output(daemon.Ctl("advance 1s") + " && " + daemon.Ctl("inject bad-count"));
    Output(daemon.Ctl("inject reboot"));
    WaitUntil("the reset is in the file", [&] {
      return Shell("accelctl decode " + path_).out.find("firmware reset") != std::string::npos;
    });
    EXPECT_THAT(Output(daemon.Ctl("get firmware/status")), testing::AnyOf("ok\n", "suspended\n"));
    Output(daemon.Ctl("advance 1s") + " && " + daemon.Ctl("clear inference_count"));
    recorder->Signal(chip == "rio" ? SIGINT : SIGTERM);
    ASSERT_EQ(recorder->Wait(), 0) << recorder->err();

    const Json live = Totals(daemon.CtlJson("stats"));
    EXPECT_GT(live["metrics"]["inference_count"], 0);
    EXPECT_EQ(live["rejected"]["buffer_bad_count"], 1);
    EXPECT_EQ(live["rejected"]["buffer_bad_record_size"], 1);
    EXPECT_EQ(Json::diff(live, ReplayedTotals(path_)).dump(), "[]");
    EXPECT_THAT(Shell("accelctl replay " + path_).err, Not(HasSubstr("cut short")));
    const TestDaemon again("--no-mount --speed max --replay " + path_);
    Output(again.Ctl("wait"));
    EXPECT_EQ(Json::diff(live, Totals(again.CtlJson("stats"))).dump(), "[]");
  }
}

TEST_F(Record, CarriesLargeStartingTotalsThroughAPipe) {
  std::string text;
  for (int uid = 0; uid < 60'000; ++uid)
    text += fmt::format("tpu_usage uid={0} khz=845000 us=1{0}\n", uid);
  Output(fmt::format("accelctl encode {} -o {}", dir_.Write("text", text), dir_ / "dump"));
  const TestDaemon daemon("--no-mount --replay " + dir_ / "dump");
  EXPECT_TRUE(Output(daemon.Ctl("record - --duration 1ms | accelctl replay -")) ==
              Output("accelctl replay " + dir_ / "dump"));
}

TEST_F(Record, EndsThoughTheFirmwareHangs) {
  const TestDaemon daemon("--no-mount --speed 0");
  Output(daemon.Ctl("inject hang"));
  const Outcome outcome = Shell(daemon.Ctl("record --duration 100ms " + path_));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("unresponsive"));
  EXPECT_THAT(Output("accelctl decode " + path_), testing::EndsWith(": end\n"));
}

TEST_F(Record, ALostDaemonLeavesAFileThatReplays) {
  TestDaemon daemon("--no-mount --replay " + SamplePath());
  const auto recorder = StartRecording(daemon);
  daemon.Stop(SIGTERM);
  EXPECT_EQ(recorder->Wait(), 1);
  EXPECT_THAT(recorder->err(), HasSubstr("cut short"));
  EXPECT_EQ(ReplayedTotals(path_)["metrics"]["inference_count"], 123);
}

TEST_F(Record, AClientThatFallsBehindIsTold) {
  const TestDaemon daemon("--no-mount --speed 0 --loop --replay " + SamplePath());
  const auto recorder = StartRecording(daemon);
  recorder->Signal(SIGSTOP);
  Output(daemon.Ctl("advance 600000s"));  // 200,000 laps of 192 bytes.
  recorder->Signal(SIGCONT);
  EXPECT_EQ(recorder->Wait(), 1);
  EXPECT_THAT(recorder->err(), HasSubstr("fell over 16 MiB behind"));
  EXPECT_LT(std::filesystem::file_size(path_), 20u << 20);
  EXPECT_THAT(Shell("accelctl replay " + path_).err, HasSubstr("cut short"));
}

TEST_F(Record, ARefusalLeavesTheOldFile) {
  SKIP_UNLESS_ROOT();
  const TestDaemon daemon("--no-mount --replay " + SamplePath());
  std::filesystem::permissions(dir_.Write("run.rec", "old"), std::filesystem::perms::all);
  const Outcome outcome = Shell(AsUser(5001) + daemon.Ctl("record --duration 1ms " + path_));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("uid 5001 may not record"));
  EXPECT_EQ(Slurp(path_), "old");
}

TEST_F(Record, SimNeedsNoDaemon) {
  const std::string scenario = dir_.Write("a.toml", R"(
    [[tenant]]
    uid = 7
    network = "resnet18"
    arrival = "bursts"
    burst = 1
    every = "50ms"
    count = 20
    [[fault]]
    at = "1s"
    kind = "crash")");
  const std::string sim = "accelctl sim --json --chip rio " + scenario;
  const Outcome outcome = Shell(sim + " --record " + path_);
  EXPECT_THAT(outcome.err, HasSubstr("only with a daemon"));
  EXPECT_EQ(Slurp(path_).substr(8, 4), std::string("\3\0\0\0", 4)) << "the format's version";
  Json expected = Totals(Json::parse(outcome.out));
  expected.erase("total_cycles");
  EXPECT_EQ(expected["metrics"]["inference_count"], 20);
  EXPECT_EQ(Json::diff(expected, ReplayedTotals(path_)).dump(), "[]");
  EXPECT_EQ(Shell(sim).out, outcome.out);
  EXPECT_EQ(Shell(sim + " --record " + scenario).status, 2);

  const TestDaemon daemon("--no-mount --speed 0 --replay " + path_);
  Output(daemon.Ctl("advance 500ms"));
  EXPECT_EQ(daemon.CtlJson("stats")["metrics"]["inference_count"], 10);
}

}  // namespace
}  // namespace accelstat
