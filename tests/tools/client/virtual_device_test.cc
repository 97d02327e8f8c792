#include "accelstat/virtual_device.h"

#include <sys/wait.h>

#include <csignal>

#include "proto/base/file.h"
#include "tests/e2e/harness/harness.h"

namespace accelstat {
namespace {

class VirtualDeviceTest : public testing::Test {
 protected:
  VirtualDeviceTest() { setenv("ACCEL_BIN", ProgramPath("").c_str(), 1); }
  ~VirtualDeviceTest() override { unsetenv("ACCEL_BIN"); }

  static std::string Count(const VirtualDevice& accel, uint32_t device = 0) {
    return Slurp(accel.sysfs(device) / "inference_count");
  }
  static std::string StartError(const VirtualDeviceOptions& options = {}) {
    return VirtualDevice::Start(options).status().ToString();
  }
};

TEST_F(VirtualDeviceTest, ChargesJobsToTheUidAndDeviceThatAreNamed) {
  VirtualDevice accel = Must(VirtualDevice::Start({.devices = 2}));
  Must(accel.Run("mobilenet", {.uid = 1001, .count = 3}));
  Must(accel.Run(OneLayer(), {.uid = 1002, .count = 2, .device = 1}));
  EXPECT_EQ(Slurp(accel.path() / "usage/inference_count"), "3\n");
  EXPECT_EQ(Count(accel, 1), "2\n");
  EXPECT_THAT(ParseTpuUsage(Slurp(accel.sysfs() / "tpu_usage")),
              testing::ElementsAre(testing::Key(1001)));
  EXPECT_EQ(Must(accel.Stats(1)).metrics().at("tpu_active_cycle_count"), 2u * (16 * 500 - 1));
  EXPECT_EQ(Must(accel.Report()).rows_size(), 2);
  EXPECT_EQ(Must(accel.Report({}, 1)).rows(0).uid(), 1002);

  Must(accel.Clear("inference_count"));
  EXPECT_EQ(Count(accel), "0\n");
  EXPECT_EQ(accel.Stop(), absl::OkStatus());
  EXPECT_FALSE(exists(accel.path().parent_path()));
  EXPECT_TRUE(absl::IsUnavailable(accel.Stats().status()));
}

TEST_F(VirtualDeviceTest, HoldsTimeUntilItIsAdvanced) {
  VirtualDevice accel = Must(VirtualDevice::Start({.devices = 2, .clock = "2025-03-01"}));
  Must(accel.Advance(std::chrono::hours(1)));
  const accel::v1::DeviceList list = Must(accel.client().Devices());
  EXPECT_EQ(list.clock_unix_s(), 1'740'787'200 + 3600);
  EXPECT_EQ(list.devices(1).health().simulated_time_ns(), 3'600'000'000'000u);
  EXPECT_EQ(Count(accel), "0\n");
}

TEST_F(VirtualDeviceTest, ServesAReplay) {
  const VirtualDevice accel =
      Must(VirtualDevice::Start({.replay = {SourcePath("tests/data/usage/janeiro-v1-odd.bin")}}));
  // The sum of that uid's row in the .expected file.
  EXPECT_EQ(ParseTpuUsage(Slurp(accel.sysfs() / "tpu_usage")).at(1047), 13'471'920'109u);
}

TEST_F(VirtualDeviceTest, RunsAgainRightAfterACrashOrAReboot) {
  VirtualDevice accel = Must(VirtualDevice::Start());
  Must(accel.Inject("crash"));
  Must(accel.Run(OneLayer()));
  Must(accel.Inject("reboot"));
  Must(accel.Run(OneLayer()));
  EXPECT_EQ(Count(accel), "2\n");
  EXPECT_EQ(Slurp(accel.sysfs() / "firmware_crash_count"), "1\n");
  EXPECT_THAT(accel.log(), HasSubstr("lost the firmware"));
  EXPECT_THAT(accel.Run("no-such-net").ToString(), HasSubstr("expected one of: mobilenet"));
}

TEST_F(VirtualDeviceTest, SaysWhyItDidNotStart) {
  EXPECT_THAT(StartError({.chip = "nope"}),
              testing::StartsWith("INVALID_ARGUMENT: acceld: --chip: unknown chip 'nope'"));
  const TempDir empty;
  setenv("ACCEL_BIN", empty.path().c_str(), 1);
  EXPECT_THAT(StartError(), HasSubstr("acceld is not in $ACCEL_BIN"));
}

TEST_F(VirtualDeviceTest, RemovesTheFilesOfADaemonThatWasKilled) {
  VirtualDevice accel = Must(VirtualDevice::Start());
  kill(accel.pid(), SIGKILL);
  EXPECT_THAT(accel.Stop().ToString(), HasSubstr("killed by signal 9"));
  EXPECT_FALSE(exists(accel.path().parent_path()));
}

TEST_F(VirtualDeviceTest, AForkedChildDoesNotStopIt) {
  VirtualDevice accel = Must(VirtualDevice::Start());
  const pid_t child = fork();
  if (child == 0) _exit(accel.Stop().raw_code());
  ASSERT_EQ(waitpid(child, nullptr, 0), child);
  Must(accel.Run(OneLayer()));
  EXPECT_EQ(Count(accel), "1\n");
}

TEST_F(VirtualDeviceTest, LeavesNothingWhenTheTestsGroupIsKilled) {
  const TempDir dir;
  const pid_t child = fork();
  if (child == 0) {
    setsid();
    const absl::StatusOr<VirtualDevice> accel = VirtualDevice::Start();
    if (accel.ok()) WriteFile(dir / "folder", accel->path().parent_path().string()).IgnoreError();
    kill(-getpid(), SIGKILL);
    _exit(1);
  }
  ASSERT_EQ(waitpid(child, nullptr, 0), child);
  const std::string folder = Slurp(dir / "folder");
  ASSERT_THAT(folder, HasSubstr("/accelstat-"));
  WaitUntil("the folder has gone", [&] { return !std::filesystem::exists(folder); });
}

TEST(VirtualGpu, AUseGoesOnThroughAFaultAndARestart) {
  setenv("ACCEL_BIN", ProgramPath("").c_str(), 1);
  VirtualDevice accel = Must(VirtualDevice::Start({.clock = "2026-03-01", .gpu = "t4"}));
  const StatedUse use = Must(accel.Use({.uid = 1001, .job = "slurm:7", .busy = 0.25}));
  EXPECT_EQ(kill(use.pid, 0), 0);
  Must(accel.Advance(std::chrono::hours(1)));
  Must(accel.Inject("unplug"));
  Must(accel.Advance(std::chrono::hours(1)));
  Must(accel.EndFault("unplug"));
  Must(accel.Restart());
  Must(accel.Advance(std::chrono::hours(1)));
  Must(accel.EndUse(use));
  Must(accel.Advance(std::chrono::hours(1)));
  EXPECT_EQ(Must(accel.Report()).rows(0).time_us(), 1'800'000'000u);
  EXPECT_TRUE(std::filesystem::exists(Must(accel.Env())["ACCEL_GPU"] + "/gpu0"));
}

}  // namespace
}  // namespace accelstat
