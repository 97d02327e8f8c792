#include "tests/daemon/record/sample.h"

namespace accelstat {
namespace {

uint64_t InferencesAfter(const TestDaemon& daemon, const std::string& time) {
  Output(daemon.Ctl("advance " + time));
  return daemon.Number("inference_count");
}

TEST(Playback, AdvanceStepsThroughRecordedTime) {
  const TestDaemon daemon("--no-mount --speed 0 --devices 2 --replay " + SamplePath());
  EXPECT_EQ(InferencesAfter(daemon, "999ms"), 100u);
  EXPECT_EQ(InferencesAfter(daemon, "1ms"), 103u);
  EXPECT_EQ(InferencesAfter(daemon, "1s --device 0"), 123u);
  EXPECT_EQ(daemon.Number("inference_count", 1), 103u);
  EXPECT_EQ(Shell(daemon.Ctl("wait --timeout 50ms")).status, 1);
  EXPECT_EQ(InferencesAfter(daemon, "1h"), 123u);
  Output(daemon.Ctl("wait"));
}

TEST(Playback, RunsToTheEndByItself) {
  for (const std::string speed : {"30", "max"}) {
    const TestDaemon daemon(
        fmt::format("--no-mount --speed {0} --replay {1} {1}", speed, SamplePath()));
    Output(daemon.Ctl("wait"));
    EXPECT_EQ(daemon.Number("inference_count"), 146u);
  }
}

TEST(Playback, ALoopRepeatsAllButTheStartingTotals) {
  const TestDaemon daemon("--no-mount --speed 0 --loop --replay " + SamplePath());
  EXPECT_EQ(InferencesAfter(daemon, "3s"), 123u);
  EXPECT_EQ(InferencesAfter(daemon, "1s"), 126u);
  EXPECT_EQ(InferencesAfter(daemon, "2996s"), 100u + 1000 * 23);
  EXPECT_THAT(Shell(daemon.Ctl("wait")).err, HasSubstr("never ends"));
}

TEST(Playback, ALoopAtFullSpeedStillServes) {
  const TestDaemon daemon("--no-mount --speed max --loop --replay " + SamplePath());
  EXPECT_GE(InferencesAfter(daemon, "300s"), 100u + 100 * 23);
}

TEST(Playback, InputWithNoTimeIsPlayedOnce) {
  TempDir dir;
  const std::string start_only = dir.Write("start.rec", Slurp(SamplePath()).substr(0, 187));
  const TestDaemon recording("--no-mount --loop --replay " + start_only);
  Output(recording.Ctl("wait"));
  EXPECT_THAT(recording.process().err(), HasSubstr("played once"));

  Output("echo counter inference_count value=7 | accelctl encode - -o " + dir / "dump");
  const TestDaemon dump("--no-mount --speed 0 --loop --replay " + dir / "dump");
  EXPECT_EQ(InferencesAfter(dump, "1h"), 7u);
  EXPECT_THAT(dump.process().err(), HasSubstr("has no times"));
}

}  // namespace
}  // namespace accelstat
