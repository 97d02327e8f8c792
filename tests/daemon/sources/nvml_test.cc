// The daemon on mock_nvml/.
#include <csignal>

#include "tests/daemon/faces/http/scrape.h"
#include "tests/daemon/sources/real_device.h"

namespace accelstat {
namespace {

using testing::AllOf;

class Nvml : public testing::Test {
 protected:
  Nvml() {
    Set({{"init", ""},
         {"count", "1"},
         {"0/serial", "1"},
         {"0/compute", "100 4096 200 8192"},
         {"0/ring", ""}});
    host_.AddProcess(100, 1001, SlurmCgroup(7));
    host_.AddProcess(200, 1002);
  }
  void Set(const std::map<std::string, std::string>& files) const {
    for (const auto& [name, text] : files) host_.Put(mock_ + "/" + name, text);
  }
  static Json DeviceOf(const TestDaemon& daemon, uint32_t index = 0) {
    Settle(daemon, index);
    return daemon.CtlJson(fmt::format("stats --device {}", index))["device"];
  }

  void AddSecondGpu() const {
    Set({{"count", "2"},
         {"1/serial", "2"},
         {"1/compute", ""},
         {"1/ring", ""},
         {"1/pci", "0 59 0"}});
  }
  static void WaitForStatus(const TestDaemon& daemon, uint32_t index, const std::string& status) {
    WaitUntil(status, [&] { return DeviceOf(daemon, index)["health"]["status"] == status; });
  }
  bool IsOpen(const std::string& gpu) const {
    return std::filesystem::exists(mock_ + "/" + gpu + "/open");
  }

  FakeHost host_;
  TempDir state_;
  std::string mock_ = host_.sysfs() + "/../nvml";
  std::string flags_ = host_.Flags("nvml") + "--state " + state_.path();
  std::string prefix_ =
      fmt::format("env LD_LIBRARY_PATH={} MOCK_NVML={}", ProgramPath("../mock-nvml"), mock_);
};

TEST_F(Nvml, WithNoBusyTimeAJobStillHoldsTheGpuButADisplayServerDoesNot) {
  host_.AddProcess(300, 0, "/system.slice/gdm.service");
  Set({{"0/compute", "100 81604378624"}, {"0/graphics", "300 4194304"}, {"0/ring", "error 3"}});
  const TestDaemon daemon(flags_, prefix_);
  Settle(daemon);
  const Json rows = daemon.CtlJson("report --per job")["rows"];
  ASSERT_EQ(rows.size(), 1u);
  EXPECT_GT(rows[0]["held_us"], 0);
  EXPECT_EQ(rows[0]["held_share_us"], rows[0]["held_us"]);
  EXPECT_EQ(rows[0]["peak_memory_bytes"], 76ULL << 30);
}

TEST_F(Nvml, TimeIsTheRingsAndEnergyTheMeters) {
  Set({{"0/compute", "100 1 200 1 999 1"}, {"0/energy_mj", "5000"}, {"0/memory", "100 10 50 40"}});
  const TestDaemon daemon(flags_, prefix_);
  // Six samples of 200 ms that have just been taken. Process 999 is not in procfs.
  std::string ring;
  int64_t at_us = UnixUs() - 1'200'000;
  for (const int pid : {100, 100, 100, 200, 999, 0})
    ring += fmt::format("{} {} 60 ", pid, at_us += 200'000);
  Set({{"0/ring", ring}, {"0/energy_mj", "5009"}});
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
  std::string processes = "100 18446744073709551615";
  for (int pid = 300; pid < 600; ++pid) {
    host_.AddProcess(pid, 1003);
    processes += fmt::format(" {} {}", pid, 2 * pid);
  }
  Set({{"0/compute", processes}, {"0/graphics", "300 600"}});
  const TestDaemon daemon(flags_, prefix_);
  for (const char* bytes : {"24", "32"}) {
    Set({{"entry_bytes", bytes}});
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
  Set({{"0/ring", "error 3"}});
  const TestDaemon daemon(flags_, prefix_);
  EXPECT_EQ(DeviceOf(daemon)["bases"]["time"], "unknown");
  EXPECT_THAT(Output(daemon.Ctl("status")), HasSubstr("MIG"));
  Set({{"0/busy", "50 0"}});
  EXPECT_THAT(JobTimes(daemon), testing::ElementsAre(testing::Key("-1 (unattributed)")));
  EXPECT_EQ(DeviceOf(daemon)["memory"][0]["used_bytes"], 4096 + 8192);
}

TEST_F(Nvml, ALostGpuIsUnwellAndClosedAndLeavesTheOther) {
  AddSecondGpu();
  for (const char* code : {"error 15", "error 16", "error 999"}) {
    TestDaemon daemon(flags_, prefix_);
    Set({{"1/lost", code}});
    WaitForStatus(daemon, 1, "unresponsive");
    EXPECT_EQ(DeviceOf(daemon, 0)["health"]["status"], "ok");
    EXPECT_EQ(Shell(daemon.Ctl("status")).status, 1);
    WaitUntil("its bill has a gap",
              [&] { return !daemon.CtlJson("report --device 1")["gaps"].empty(); });
    WaitUntil("only the other is open", [&] { return IsOpen("0") && !IsOpen("1"); });
    Set({{"1/lost", ""}});
    WaitForStatus(daemon, 1, "ok");
    daemon.Stop(SIGTERM);
    EXPECT_FALSE(IsOpen("0") || IsOpen("1"));
  }
}

TEST_F(Nvml, OneThatNvmlDropsWithoutARebootIsLost) {
  AddSecondGpu();
  TestDaemon daemon(flags_, prefix_);
  daemon.Stop(SIGTERM);
  Set({{"count", "1"}});
  daemon.Start(flags_, prefix_);
  EXPECT_EQ(Shell(daemon.Ctl("status")).status, 1);
  daemon.Stop(SIGTERM);
  host_.Reboot();
  daemon.Start(flags_, prefix_);
  EXPECT_EQ(DeviceOf(daemon, 1)["health"]["status"], "absent");
}

TEST_F(Nvml, OneThatIsLostFromTheStartIsListed) {
  AddSecondGpu();
  Set({{"0/lost", "error 15"}});
  const TestDaemon daemon(flags_, prefix_);
  const Outcome status = Shell(daemon.Ctl("status"));
  EXPECT_EQ(status.status, 1);
  EXPECT_THAT(status.out,
              AllOf(HasSubstr("fallen off the bus"),
                    HasSubstr("accel1 is GPU-00000002 (nvml index 1 at 0000:3b:00.0)")));
}

TEST_F(Nvml, ADeviceIsNamedAsPeopleCopyItAndIdsOutliveTheOrder) {
  AddSecondGpu();
  TestDaemon daemon(flags_, prefix_);
  for (const char* name :
       {"GPU-00000002", "00000000:3B:00.0", "0000:3b:00.0", "3b:00.0", "accel1"}) {
    EXPECT_EQ(daemon.CtlJson(fmt::format("stats --device {}", name))["device"]["index"], 1) << name;
  }
  EXPECT_THAT(Shell(daemon.Ctl("stats --device GPU-0")).err, HasSubstr("fits 2 devices"));
  EXPECT_THAT(Shell(daemon.Ctl("stats --device GPU-9")).err, HasSubstr("no device 'GPU-9'"));
  daemon.Stop(SIGTERM);
  Set({{"0/serial", "2"}, {"1/serial", "1"}});
  daemon.Start(flags_, prefix_);
  EXPECT_EQ(DeviceOf(daemon)["id"], "GPU-00000001");
  EXPECT_EQ(DeviceOf(daemon)["nvml_index"], 1);
}

// Prometheus evaluates the shipped rules on what the daemon serves, as if it stayed so.
TEST_F(Nvml, AlertsFireOnItsSeries) {
  AddSecondGpu();
  Set({{"0/memory", "1000 10 40 950"}, {"1/lost", "error 15"}});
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
  Set({{"init", "error 9"}});
  const TestDaemon daemon(flags_, prefix_);
  const auto expect = [&](const std::string& text) {
    WaitUntil(text,
              [&] { return Shell(daemon.Ctl("status")).out.find(text) != std::string::npos; });
  };
  EXPECT_THAT(Shell(daemon.Ctl("status")).out, HasSubstr("is asleep; NVML would wake it"));
  host_.Put(power, "active\n");
  expect("kernel driver is not loaded");
  Set({{"init", "error 18"}});
  expect("differ in version");
  Set({{"init", ""}});
  expect("Mock GPU");
  EXPECT_EQ(DeviceOf(daemon)["health"]["gap_count"], 0);
}

}  // namespace
}  // namespace accelstat
