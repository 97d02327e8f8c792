// The daemon on mock_nvml/.
#include <csignal>

#include "tests/daemon/sources/real_device.h"

namespace accelstat {
namespace {

class Nvml : public testing::Test {
 protected:
  Nvml() {
    Set({{"init", ""},
         {"count", "1"},
         {"0/serial", "1"},
         {"0/compute", "100 4096 200 8192"},
         {"0/samples", ""}});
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

  FakeHost host_;
  TempDir state_;
  std::string mock_ = host_.sysfs() + "/../nvml";
  std::string flags_ = host_.Flags("nvml") + "--state " + state_.path();
  std::string prefix_ =
      fmt::format("env LD_LIBRARY_PATH={} MOCK_NVML={}", ProgramPath("../mock-nvml"), mock_);
};

TEST_F(Nvml, TimeIsTheSampledPercentageOfTheClock) {
  Set({{"0/samples", "100 60 200 20 999 10"},
       {"0/compute", "100 1 200 1 999 1"},
       {"0/energy_mj", "5000"},
       {"0/memory", "100 60 40"}});
  const TestDaemon daemon(flags_, prefix_);
  const auto read = [&] {
    Settle(daemon);
    return daemon.CtlJson("stats");
  };
  const auto clock_us = [](const Json& stats) {
    return stats["device"]["health"]["simulated_time_ns"].get<double>() / 1e3;
  };
  const Json first = read();
  Set({{"0/energy_mj", "5009"}});
  Json last;
  WaitUntil("much time is charged",
            [&] { return clock_us(last = read()) > clock_us(first) + 1e6; });
  // In the order of the uids: -1, for the process that is not in procfs, and then the two users.
  for (const auto& [row, share] : {std::pair(0, 0.1), {1, 0.6}, {2, 0.2}}) {
    const double time_us = last["uids"][row]["time_us"][0].get<double>() -
                           first["uids"][row]["time_us"][0].get<double>();
    EXPECT_NEAR(time_us / (clock_us(last) - clock_us(first)), share, share / 5);
  }
  EXPECT_EQ(last["jobs"][1]["job"], "slurm:7");
  const Json& device = last["device"];
  EXPECT_EQ(device["id"], "GPU-00000001");
  EXPECT_EQ(device["bases"]["time"], "estimated");
  EXPECT_EQ(device["sensors"], Json({{"energy_microjoules", 9000}}));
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
  Set({{"0/samples", "error 3"}});
  const TestDaemon daemon(flags_, prefix_);
  EXPECT_EQ(DeviceOf(daemon)["bases"]["time"], "unknown");
  EXPECT_THAT(Output(daemon.Ctl("status")), HasSubstr("MIG"));
  Set({{"0/busy", "50 0"}});
  EXPECT_THAT(JobTimes(daemon), testing::ElementsAre(testing::Key("-1 (unattributed)")));
  Set({{"0/samples", "error 999"}});
  EXPECT_THAT(DeviceOf(daemon)["notes"].dump(),
              testing::AllOf(HasSubstr("error 999"), testing::Not(HasSubstr("MIG"))));
}

TEST_F(Nvml, ALostGpuLeavesTheOtherAndIdsOutliveTheOrder) {
  Set({{"count", "2"},
       {"1/serial", "2"},
       {"1/compute", ""},
       {"1/samples", ""},
       {"0/energy_mj", "1000"}});
  TestDaemon daemon(flags_, prefix_);
  Set({{"0/energy_mj", "1007"}, {"1/samples", "error 15"}});
  EXPECT_EQ(DeviceOf(daemon, 0)["health"]["status"], "ok");
  EXPECT_THAT(DeviceOf(daemon, 1)["notes"].dump(), HasSubstr("fallen off the bus"));
  daemon.Stop(SIGTERM);
  Set({{"0/serial", "2"}, {"1/serial", "1"}, {"1/samples", ""}, {"1/energy_mj", "1008"}});
  daemon.Start(flags_, prefix_);
  EXPECT_EQ(DeviceOf(daemon)["id"], "GPU-00000001");
  EXPECT_EQ(DeviceOf(daemon)["sensors"]["energy_microjoules"], 8000);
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
