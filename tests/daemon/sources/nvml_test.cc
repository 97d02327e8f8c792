// The daemon's NVML source, on our own libnvidia-ml.so.1.
#include <csignal>

#include "tests/daemon/faces/http/scrape.h"
#include "tests/daemon/sources/real_device.h"
#include "tests/daemon/sources/scripted_gpu.h"

namespace accelstat {
namespace {

using testing::AllOf;

class Nvml : public testing::Test {
 protected:
  Nvml() {
    gpu_.SetProcesses({Computes(100, 4096), Computes(200, 8192)});
    gpu_.Publish();
    host_.AddProcess(100, 1001, SlurmCgroup(7));
    host_.AddProcess(200, 1002);
  }
  static Json DeviceOf(const TestDaemon& daemon, uint32_t index = 0) {
    Settle(daemon, index);
    return daemon.CtlJson(fmt::format("stats --device {}", index))["device"];
  }

  ScriptedGpu SecondGpu() const {
    ScriptedGpu second(folder_, 1);
    second.pci_bus = 59;
    second.Publish();
    return second;
  }
  static void Fail(ScriptedGpu& gpu, gpu::Part part, int code) {
    gpu.errors[part] = code;
    gpu.Publish();
  }
  void SetMemory(uint64_t total, uint64_t reserved, uint64_t used) {
    gpu_.total_bytes = total;
    gpu_.reserved_bytes = reserved;
    gpu_.used_bytes = used;
    Fail(gpu_, gpu::kMemory, gpu::kSuccess);
  }
  static void WaitForStatus(const TestDaemon& daemon, uint32_t index, const std::string& status) {
    WaitUntil(status, [&] { return DeviceOf(daemon, index)["health"]["status"] == status; });
  }
  static bool IsOpen(const TestDaemon& daemon, int index) {
    return Shell(fmt::format("grep -q gpus/gpu{} /proc/{}/maps", index, daemon.process().pid()))
               .status == 0;
  }

  FakeHost host_;
  TempDir state_;
  std::string folder_ = host_.sysfs() + "/../gpus";
  ScriptedGpu gpu_{folder_, 0};
  std::string flags_ = host_.Flags("nvml") + "--state " + state_.path();
  std::string prefix_ =
      fmt::format("env LD_LIBRARY_PATH={} ACCEL_GPU={}", NvmlFolderOfBuild(), folder_);
};

TEST_F(Nvml, WithNoBusyTimeAJobStillHoldsTheGpuButADisplayServerDoesNot) {
  host_.AddProcess(300, 0, "/system.slice/gdm.service");
  gpu_.SetProcesses({Computes(100, 76ULL << 30), {300, gpu::kGraphics, 4 << 20}});
  Fail(gpu_, gpu::kSamples, gpu::kNotSupported);
  const TestDaemon daemon(flags_, prefix_);
  Settle(daemon);
  const Json rows = daemon.CtlJson("report --per job")["rows"];
  ASSERT_EQ(rows.size(), 1u);
  EXPECT_GT(rows[0]["held_us"], 0);
  EXPECT_EQ(rows[0]["held_share_us"], rows[0]["held_us"]);
  EXPECT_EQ(rows[0]["peak_memory_bytes"], 76ULL << 30);
}

TEST_F(Nvml, TimeIsTheRingsAndEnergyTheMeters) {
  gpu_.SetProcesses({Computes(100), Computes(200), Computes(999)});
  gpu_.energy_mj = 5000;
  gpu_.errors[gpu::kEnergy] = gpu::kSuccess;
  SetMemory(100, 10, 40);
  const TestDaemon daemon(flags_, prefix_);
  // Six samples of 200 ms that have just been taken. Process 999 is not in procfs.
  int64_t at_us = UnixUs() - 1'200'000;
  for (const int pid : {100, 100, 100, 200, 999, 0}) gpu_.TakeSample(at_us += 200'000, pid, 60);
  gpu_.energy_mj = 5009;
  gpu_.Publish();
  // Of 720 ms, in the proportion 3:1:1.
  EXPECT_EQ(JobTimes(daemon),
            (Sums{{"-1 (unattributed)", 144'000}, {"1001 slurm:7", 432'000}, {"1002", 144'000}}));
  WaitUntil("the samples have passed the meter",
            [&] { return DeviceOf(daemon)["sensors"]["energy_microjoules"] == 9000; });
  const Json device = DeviceOf(daemon);
  EXPECT_EQ(device["id"], "GPU-00000001");
  EXPECT_EQ(device["bases"]["time"], "estimated");
  EXPECT_EQ(device["memory"][0]["used_bytes"], 40);
  EXPECT_THAT(device["notes"].dump(), HasSubstr("host's pid namespace"));
}

TEST_F(Nvml, ReadsLongListsWithEntriesOfEitherSize) {
  std::vector<gpu::Process> processes = {Computes(100, UINT64_MAX)};
  for (uint32_t pid = 300; pid < 600; ++pid) {
    host_.AddProcess(static_cast<int>(pid), 1003);
    processes.push_back(Computes(pid, uint64_t{2} * pid));
  }
  processes[1].kinds |= gpu::kGraphics;
  gpu_.SetProcesses(processes);
  const TestDaemon daemon(flags_, prefix_);
  for (const uint32_t bytes : {24u, 32u}) {
    gpu_.process_entry_bytes = bytes;
    gpu_.Publish();
    Settle(daemon);
    const accel::v1::ProcessList list = Must(daemon.Connect().Processes());
    ASSERT_EQ(list.processes_size(), 301);
    for (const auto& process : list.processes()) {
      EXPECT_EQ(process.has_memory_bytes(), process.pid() != 100);
      EXPECT_EQ(process.memory_bytes(), process.pid() == 100 ? 0u : 2u * process.pid());
    }
  }
}

TEST_F(Nvml, WithoutSamplesTheDevicesTimeIsUnattributedOrUnknown) {
  Fail(gpu_, gpu::kSamples, gpu::kNotSupported);
  const TestDaemon daemon(flags_, prefix_);
  EXPECT_EQ(DeviceOf(daemon)["bases"]["time"], "unknown");
  EXPECT_THAT(Output(daemon.Ctl("status")), HasSubstr("MIG"));
  gpu_.percent = 50;
  Fail(gpu_, gpu::kUtilization, gpu::kSuccess);
  EXPECT_THAT(JobTimes(daemon), testing::ElementsAre(testing::Key("-1 (unattributed)")));
  EXPECT_EQ(DeviceOf(daemon)["memory"][0]["used_bytes"], 4096 + 8192);
}

TEST_F(Nvml, ALostGpuIsUnwellAndClosedAndLeavesTheOther) {
  ScriptedGpu second = SecondGpu();
  for (const int code : {15, 16, 999}) {
    TestDaemon daemon(flags_, prefix_);
    Fail(second, gpu::kDevice, code);
    WaitForStatus(daemon, 1, "unresponsive");
    EXPECT_EQ(DeviceOf(daemon, 0)["health"]["status"], "ok");
    EXPECT_EQ(Shell(daemon.Ctl("status")).status, 1);
    WaitUntil("its bill has a gap",
              [&] { return !daemon.CtlJson("report --device 1")["gaps"].empty(); });
    WaitUntil("only the other is open", [&] { return IsOpen(daemon, 0) && !IsOpen(daemon, 1); });
    Fail(second, gpu::kDevice, gpu::kSuccess);
    WaitForStatus(daemon, 1, "ok");
    daemon.Stop(SIGTERM);
  }
}

TEST_F(Nvml, OneThatNvmlDropsWithoutARebootIsLost) {
  ScriptedGpu second = SecondGpu();
  TestDaemon daemon(flags_, prefix_);
  daemon.Stop(SIGTERM);
  second.unplugged = 1;
  second.Publish();
  daemon.Start(flags_, prefix_);
  EXPECT_EQ(Shell(daemon.Ctl("status")).status, 1);
  daemon.Stop(SIGTERM);
  host_.Reboot();
  daemon.Start(flags_, prefix_);
  EXPECT_EQ(DeviceOf(daemon, 1)["health"]["status"], "absent");
}

TEST_F(Nvml, OneThatIsLostFromTheStartIsListed) {
  ScriptedGpu second = SecondGpu();
  Fail(gpu_, gpu::kDevice, gpu::kGpuIsLost);
  const TestDaemon daemon(flags_, prefix_);
  const Outcome status = Shell(daemon.Ctl("status"));
  EXPECT_EQ(status.status, 1);
  EXPECT_THAT(status.out,
              AllOf(HasSubstr("fallen off the bus"),
                    HasSubstr("accel1 is GPU-00000002 (nvml index 1 at 0000:3b:00.0)")));
}

TEST_F(Nvml, ADeviceIsNamedAsPeopleCopyItAndIdsOutliveTheOrder) {
  ScriptedGpu second = SecondGpu();
  TestDaemon daemon(flags_, prefix_);
  for (const char* name :
       {"GPU-00000002", "00000000:3B:00.0", "0000:3b:00.0", "3b:00.0", "accel1"}) {
    EXPECT_EQ(daemon.CtlJson(fmt::format("stats --device {}", name))["device"]["index"], 1) << name;
  }
  EXPECT_THAT(Shell(daemon.Ctl("stats --device GPU-0")).err, HasSubstr("fits 2 devices"));
  EXPECT_THAT(Shell(daemon.Ctl("stats --device GPU-9")).err, HasSubstr("no device 'GPU-9'"));
  daemon.Stop(SIGTERM);
  gpu_.SetSerial(2);
  second.SetSerial(1);
  gpu_.Publish();
  second.Publish();
  daemon.Start(flags_, prefix_);
  EXPECT_EQ(DeviceOf(daemon)["id"], "GPU-00000001");
  EXPECT_EQ(DeviceOf(daemon)["nvml_index"], 1);
}

// Prometheus evaluates the shipped rules on what the daemon serves, as if it stayed so.
TEST_F(Nvml, AlertsFireOnItsSeries) {
  ScriptedGpu second = SecondGpu();
  SetMemory(1000, 10, 950);
  Fail(second, gpu::kDevice, gpu::kGpuIsLost);
  const HttpDaemon daemon(flags_, "localhost:0", prefix_);
  EXPECT_EQ(daemon.Code("/healthz"), "503");
  Json series, firing;
  for (const auto& [name, value] : daemon.Scrape()) {
    series.push_back({{"series", name}, {"values", value + "x20"}});
  }
  for (const auto& [alert, device] :
       {std::pair("AccelMemoryNearlyFull", 0), {"AccelStale", 1}, {"AccelUnresponsive", 1}}) {
    firing.push_back({{"labels", fmt::format(R"({{alertname="{}",device="{}"}})", alert, device)},
                      {"value", 1}});
  }
  const Json check = {{"expr", R"(count by (alertname, device) (ALERTS{alertstate="firing"}))"},
                      {"eval_time", "20m"},
                      {"exp_samples", firing}};
  const Json test = {
      {"interval", "1m"}, {"input_series", series}, {"promql_expr_test", Json::array({check})}};
  const Json file = {
      {"rule_files", Json::array({SourcePath("tools/packaging/prometheus/alerts.yml")})},
      {"tests", Json::array({test})}};
  const TempDir dir;
  const Outcome outcome = Shell("promtool test rules " + dir.Write("test.yml", file.dump(1)));
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

TEST_F(Nvml, SaysWhyItCannotStartAndStartsOnceItCan) {
  const std::string power = "sys/bus/pci/drivers/nvidia/0000:01:00.0/power/runtime_status";
  host_.Put(power, "suspended\n");
  Fail(gpu_, gpu::kDriver, gpu::kDriverNotLoaded);
  const TestDaemon daemon(flags_, prefix_);
  const auto expect = [&](const std::string& text) {
    WaitUntil(text,
              [&] { return Shell(daemon.Ctl("status")).out.find(text) != std::string::npos; });
  };
  EXPECT_THAT(Shell(daemon.Ctl("status")).out, HasSubstr("is asleep; NVML would wake it"));
  host_.Put(power, "active\n");
  expect("kernel driver is not loaded");
  Fail(gpu_, gpu::kDriver, 18);
  expect("differ in version");
  Fail(gpu_, gpu::kDriver, gpu::kSuccess);
  expect("Scripted GPU");
  EXPECT_EQ(DeviceOf(daemon)["health"]["gap_count"], 0);
}

// One daemon is the GPU, in real time, and another reads it as it would read hardware.
TEST_F(Nvml, EstimatesTheStatedTimeOfAVirtualGpuAndCallsItSimulated) {
  const TestDaemon device("--gpu h100 --no-mount");
  Output(device.Ctl("advance 10s"));  // The reader learns the sample period from the ring.
  const TestDaemon reader(flags_, fmt::format("env LD_LIBRARY_PATH={} ACCEL_GPU={}.gpu",
                                              NvmlFolderOfBuild(), device.socket()));
  Output(device.Ctl("use --pid 100 --busy 0.6 --duration 2s") + " && " +
         device.Ctl("use --pid 200 --busy 0.2 --duration 2s"));
  Output(device.Ctl("wait"));
  Sums times;
  // Each of the samples at the ends rounds to a percent of 200 ms.
  WaitUntil("the last sample has come", [&] {
    times = JobTimes(reader);
    return times["1001 slurm:7"] + times["1002"] + times["-1 (unattributed)"] >= 1'590'000;
  });
  // A sample names one process, so the split may be wrong by the time of one or two.
  EXPECT_NEAR(static_cast<double>(times["1001 slurm:7"]), 1'200'000, 320'000);
  EXPECT_NEAR(static_cast<double>(times["1002"]), 400'000, 320'000);
  EXPECT_LE(times["1001 slurm:7"] + times["1002"] + times["-1 (unattributed)"], 1'610'000u);
  EXPECT_EQ(DeviceOf(reader)["bases"]["time"], "simulated");
}

}  // namespace
}  // namespace accelstat
