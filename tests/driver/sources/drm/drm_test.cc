#include "driver/sources/drm/drm.h"

#include <sys/inotify.h>

#include <nlohmann/json.hpp>

#include "driver/sources/drm/drm_devices.h"
#include "proto/base/fd.h"
#include "proto/base/text.h"
#include "tests/driver/sources/drm/drm_rig.h"

namespace accelstat {
namespace {

using testing::HasSubstr;

class Drm : public testing::Test, protected DrmRig {};

TEST_F(Drm, UsageFromBeforeTheFirstStartIsNotCharged) {
  host.AddProcess(100, 1001, SlurmCgroup(7));
  host.Hold(100, 3, ClientText(1, 5000));
  EXPECT_EQ(device.Read(), Charged());
  host.Hold(100, 3, ClientText(1, 5200));
  host.Hold(100, 4, ClientText(2, 30));
  EXPECT_EQ(device.Read(), (Charged{{"1001 slurm:7", 230}}));
}

TEST_F(Drm, ASharedClientCountsOnceAndStaysWithItsOwner) {
  device.Read();
  host.AddProcess(1, 0);
  host.AddProcess(200, 1001);
  host.AddProcess(100, 1002);
  const auto use = [&](std::initializer_list<int> holders, uint64_t busy_us) {
    for (const int pid : holders) {
      for (const int fd : {3, 4}) host.Hold(pid, fd, ClientText(1, busy_us));
    }
    return device.Read();
  };
  EXPECT_EQ(use({1, 200}, 10), (Charged{{"1001", 10}}));
  EXPECT_EQ(use({1, 100, 200}, 30), (Charged{{"1001", 20}}));
  device.Restart();
  EXPECT_EQ(use({1, 100, 200}, 35), (Charged{{"1001", 5}}));
  EXPECT_EQ(device.last.condition.memory.at(0).used_bytes, 1u << 20);
  host.EndProcess(200);
  EXPECT_EQ(use({1, 100}, 42), (Charged{{"1002", 7}}));
}

TEST_F(Drm, ACounterThatStepsBackOrIsOutOfSightIsNotChargedAgain) {
  device.Read();
  host.AddProcess(100, 1001);
  uint64_t sum = 0;
  for (const std::string& text :
       {ClientText(1, 100), ClientText(1, 60), ClientText(1, 0), std::string("pos: 0\n"),
        std::string("drm-driver: toy\ndrm-client-id: 1\n"), ClientText(1, 130)}) {
    host.Hold(100, 3, text);
    sum += device.Read()["1001"];
  }
  EXPECT_EQ(sum, 130u);
  host.Close(100, 3);
  device.Read();
  host.AddProcess(101, 1002);
  host.Hold(101, 9, ClientText(1, 131));
  EXPECT_EQ(device.Read(), (Charged{{"1002", 1}}));
}

TEST_F(Drm, DowntimeIsChargedOnceAndARebootStartsFromZero) {
  host.AddProcess(100, 1001);
  host.Hold(100, 3, ClientText(1, 900));
  device.Read();
  host.Hold(100, 3, ClientText(1, 1000));
  host.Hold(100, 4, ClientText(2, 7));
  device.Restart();
  EXPECT_EQ(device.Read(), (Charged{{"1001", 107}}));
  device.Restart();
  EXPECT_EQ(device.Read(), Charged());
  host.Reboot();
  host.AddProcess(100, 1001);
  host.Hold(100, 3, ClientText(1, 40));
  device.Restart();
  EXPECT_EQ(device.Read(), (Charged{{"1001", 40}}));
}

TEST_F(Drm, PartsOfAMicrosecondAddUp) {
  device.Read();
  host.AddProcess(100, 1001);
  uint64_t sum = 0;
  for (int ns = 300; ns <= 6000; ns += 300) {
    host.Hold(100, 3, fmt::format("drm-driver: x\ndrm-client-id: 1\ndrm-engine-a: {} ns\n", ns));
    sum += device.Read()["1001"];
  }
  EXPECT_EQ(sum, 6u);
}

TEST_F(Drm, ShortClientsLeaveABoundedState) {
  device.Read();
  host.AddProcess(100, 1001);
  for (int id = 0; id < 600; ++id) {
    clock.Pass(1000);
    host.Hold(100, 3, ClientText(static_cast<uint64_t>(id), 5));
    ASSERT_EQ(device.Read(), (Charged{{"1001", 5}}));
  }
  EXPECT_LT(device.state().drm().clients_size(), 260);
}

TEST_F(Drm, AUserCannotPoseAsAJob) {
  device.Read();
  host.AddProcess(100, 1001,
                  "/user.slice/user-1001.slice/user@1001.service/slurmstepd.scope/job_7");
  host.Hold(100, 3, ClientText(1, 5));
  EXPECT_THAT(device.Read(), testing::ElementsAre(testing::Key(testing::StartsWith("1001 unit:"))));
}

TEST_F(Drm, AUserCannotShiftAChargeByPosingAsTheSeatManager) {
  device.Read();
  host.AddProcess(100, 1001, "/user.slice/user-1001.slice/user@1001.service/seatd.service");
  host.AddProcess(200, 1002);
  for (const int pid : {100, 200}) host.Hold(pid, 3, ClientText(1, 5));
  EXPECT_EQ(device.Read(), (Charged{{"1001 unit:seatd.service", 5}}));
}

TEST_F(Drm, AnImpossibleCounterIsToldAndNotCharged) {
  host.AddProcess(100, 1001);
  const auto read = [&](uint64_t ns) {
    host.Hold(100, 3, fmt::format("drm-driver: x\ndrm-client-id: 1\ndrm-engine-a: {} ns\n", ns));
    return device.Read()["1001"];
  };
  read(1000);
  for (const uint64_t wrong_ns : {UINT64_MAX, uint64_t{1} << 63}) {
    EXPECT_EQ(read(wrong_ns), 0u);
    EXPECT_THAT(device.notes(), HasSubstr("engine 'a' jumps by over ten years"));
  }
  EXPECT_EQ(read(8000), 7u);
  EXPECT_THAT(device.notes(), testing::Not(HasSubstr("ten years")));
}

TEST_F(Drm, TimeFromBeforeTheMetersFirstReadingHasNoEnergy) {
  host.Put(folder + "/hwmon/hwmon0/energy1_input", "9000");
  device.Read();
  host.Reboot();
  host.AddProcess(100, 1001);
  device.Restart();
  for (const auto& [busy_us, basis] : {std::pair(40u, Basis::kUnknown), {50u, Basis::kMeasured}}) {
    host.Hold(100, 3, ClientText(1, busy_us));
    device.Read();
    EXPECT_EQ(device.last.condition.bases.energy, basis);
  }
}

TEST_F(Drm, NodesOfOneDeviceAreOneAndItKeepsItsIdWhenRenumbered) {
  host.AddDevice("0000:03:00.0", "toy", "card0");
  host.Put("sys/class/drm/card0-HDMI-A-1/dev", "226:9\n");
  EXPECT_EQ(UncachedDrmFinder({host.sysfs(), Procfs(host.procfs())})->Find().devices.size(), 1u);
  device.Read();
  for (const char* node : {"card0", "renderD128"}) host.RemoveNode(node);
  device.Read();
  EXPECT_TRUE(device.last.condition.absent);
  host.AddDevice("0000:01:00.0", "toy", "renderD128");
  host.AddDevice("0000:03:00.0", "toy", "renderD129");
  host.AddProcess(100, 1001);
  host.Hold(100, 3, ClientText(1, 500), "renderD128");
  host.Hold(100, 4, ClientText(1, 20), "renderD129");
  EXPECT_EQ(device.Read(), (Charged{{"1001", 20}}));
}

TEST_F(Drm, OnlyDevicesThatTakeWorkAreFound) {
  host.AddDevice("display-subsystem", "rockchip-drm", "card0");
  host.Put("sys/class/drm/card0-HDMI-A-1/status", "connected\n");
  host.AddDevice("fb000000.gpu", "panthor", "card1");
  host.AddDevice("0000:01:00.0", "nvidia", "renderD129");
  host.Put(host.AddDevice("vgem", "", "renderD130") + "/uevent", "MODALIAS=platform:vgem\n");
  std::vector<std::string> ids;
  for (const DrmDevice& found : ListDrmDevices(host.sysfs())) ids.push_back(found.id);
  EXPECT_THAT(ids, testing::ElementsAre("0000:03:00.0", "fb000000.gpu"));
}

TEST_F(Drm, EnergyIsTheCardsMeterAndNotItsPartsToo) {
  const auto meter = [&](uint64_t card_uj) {
    host.Put(folder + "/hwmon/hwmon3/energy1_input", std::to_string(card_uj));
    host.Put(folder + "/hwmon/hwmon3/energy2_input", std::to_string(card_uj / 2));
    device.Read();
    return device.last.meter.value_or(MeterSpan()).energy_uj;
  };
  EXPECT_EQ(meter(9000), 0u);
  EXPECT_EQ(meter(9500), 500u);
  for (const uint64_t wrong_uj : {uint64_t{0}, uint64_t{7}, UINT64_MAX})
    EXPECT_EQ(meter(wrong_uj), 0u);
  EXPECT_EQ(meter(9600), 100u);
  EXPECT_EQ(device.last.condition.bases.energy, Basis::kMeasured);
  EXPECT_EQ(device.last.condition.power_uw, std::nullopt);
  EXPECT_EQ(device.last.condition.temperature_mc, std::nullopt);
}

TEST_F(Drm, PowerAloneGivesEstimatedEnergy) {
  host.Put(folder + "/hwmon/hwmon0/power1_average", "50000000\n");
  host.Put(folder + "/hwmon/hwmon0/temp1_input", "-4500\n");
  // Two readings say nothing of a minute between them.
  for (const int pause_ms : {0, 2000, 60'000}) {
    clock.Pass(pause_ms);
    device.Read();
  }
  EXPECT_EQ(device.energy_uj, (Charged{{"-1 (idle)", 100'000'000}}));
  EXPECT_EQ(device.last.condition.bases.energy, Basis::kEstimated);
  EXPECT_EQ(device.last.condition.temperature_mc, -4500);
}

// Tells whether any of some files has been opened.
class OpenWatch {
 public:
  explicit OpenWatch(const std::vector<std::string>& files) {
    for (const std::string& file : files)
      EXPECT_GE(inotify_add_watch(fd_.get(), file.c_str(), IN_OPEN), 0);
  }
  bool Opened() const {
    char events[4096];
    return read(fd_.get(), events, sizeof events) > 0;
  }

 private:
  Fd fd_{inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
};

TEST(DrmSleep, NothingThatCouldWakeItIsReadAndNothingIsLost) {
  DrmRig rig("xe");
  rig.device.Read();
  rig.host.AddProcess(100, 1001);
  rig.host.Hold(100, 3, ClientText(1, 25));
  rig.host.Put(rig.folder + "/hwmon/hwmon0/temp1_input", "40000\n");
  const OpenWatch watch(
      {rig.host.procfs() + "/100/fdinfo/3", rig.folder + "/hwmon/hwmon0/temp1_input"});
  for (const char* status : {"suspended\n", "suspending\n", "resuming\n"}) {
    rig.host.Put(rig.folder + "/power/runtime_status", status);
    EXPECT_EQ(rig.device.Read(), Charged());
    EXPECT_TRUE(rig.device.last.condition.suspended);
    EXPECT_EQ(rig.device.last.condition.temperature_mc, std::nullopt);
  }
  EXPECT_FALSE(watch.Opened());
  rig.host.Put(rig.folder + "/power/runtime_status", "active\n");
  EXPECT_EQ(rig.device.Read(), (Charged{{"1001", 25}}));
  EXPECT_TRUE(watch.Opened());
}

TEST(DrmSleep, AnIdleDeviceThatMaySleepIsLeftAlone) {
  DrmRig rig("amdgpu");
  rig.host.Put(rig.folder + "/power/runtime_status", "active\n");
  rig.host.Put(rig.folder + "/power/control", "auto\n");
  rig.host.Put(rig.folder + "/hwmon/hwmon0/temp1_input", "40000\n");
  const OpenWatch watch({rig.folder + "/hwmon/hwmon0/temp1_input"});
  int opened = 0;
  for (int i = 0; i < 50; ++i) {
    rig.clock.Pass(100);
    rig.device.Read();
    opened += watch.Opened() ? 1 : 0;
  }
  EXPECT_THAT(opened, testing::AllOf(testing::Ge(1), testing::Le(10)));
}

TEST(DrmDrivers, CyclesAreAShareOfTheTimeBetweenReadings) {
  DrmRig rig("xe");
  rig.host.AddProcess(100, 1001);
  const auto read = [&](uint64_t cycles, uint64_t total) {
    rig.host.Hold(100, 3,
                  fmt::format("drm-driver: xe\ndrm-client-id: 1\ndrm-cycles-rcs: {}\n"
                              "drm-total-cycles-rcs: {}\n",
                              cycles, total));
    return rig.device.Read()["1001"];
  };
  read(5000, 1'000'000);
  rig.clock.Pass(1000);
  EXPECT_EQ(read(30'000, 1'100'000), 250'000u);
  // Its clock may stop, or run on, while it or the machine sleeps.
  rig.clock.Pass(1000);
  rig.clock.Suspend(28'800'000);
  EXPECT_EQ(read(80'000, 9'000'000), 500'000u);
  rig.clock.Pass(5000);
  rig.host.Put(rig.folder + "/power/runtime_suspended_time", "4000\n");
  EXPECT_EQ(read(90'000, 9'100'000), 100'000u);
  EXPECT_EQ(rig.device.last.condition.bases.time, Basis::kEstimated);
}

TEST(DrmDrivers, IntelsNpuIsUnattributedAndCountsOnce) {
  DrmRig rig("intel_vpu", "accel0");
  const auto read = [&](uint64_t busy_us) {
    rig.host.Put(rig.folder + "/npu_busy_time_us", std::to_string(busy_us));
    rig.device.Restart();  // Else it would not be read again for a second.
    return rig.device.Read()["-1 (unattributed)"];
  };
  EXPECT_EQ(read(700), 0u);
  EXPECT_EQ(read(950), 250u);
  EXPECT_THAT(rig.device.notes(), HasSubstr("all time is unattributed"));
  for (const uint64_t wrong_us : {uint64_t{0}, uint64_t{0}, uint64_t{3}, UINT64_MAX})
    EXPECT_EQ(read(wrong_us), 0u);
  EXPECT_EQ(read(960), 10u);
  // Its driver is loaded again: once unseen, and once seen.
  EXPECT_EQ(read(100), 0u);
  EXPECT_EQ(read(120), 120u);
  rig.host.RemoveNode("accel0");
  rig.device.Read();
  rig.host.AddDevice("0000:03:00.0", "intel_vpu", "accel0");
  EXPECT_EQ(read(110), 110u);
}

TEST(DrmSleep, ADriverThatFdinfoDoesNotWakeIsReadWhileItSleeps) {
  for (const char* driver : {"panfrost", "msm_dpu"}) {
    DrmRig rig(driver);
    rig.host.Put(rig.folder + "/power/runtime_status", "suspended\n");
    rig.device.Read();
    rig.host.AddProcess(100, 1001);
    rig.host.Hold(100, 3, ClientText(1, 25));
    EXPECT_EQ(rig.device.Read(), (Charged{{"1001", 25}})) << driver;
  }
}

TEST(DrmDrivers, PanthorsTimeWraps) {
  DrmRig rig("panthor");
  rig.host.AddProcess(100, 1001);
  const auto read = [&](uint64_t busy_us) {
    rig.host.Hold(100, 3, ClientText(1, busy_us));
    return rig.device.Read()["1001"];
  };
  read(768'000'000);
  EXPECT_EQ(read(100'000), 714'336u);  // 2^64 / 24 MHz is 768.614336 s.
  EXPECT_EQ(read(300'000), 200'000u);
}

TEST_F(Drm, AnInstinctsSpareNodesAreDevicesOnlyOnceItIsPartitioned) {
  const std::string gpu = host.AddDevice("0000:15:00.0", "amdgpu", "renderD129");
  for (int node = 0; node < 7; ++node) {
    host.AddDevice(fmt::format("amdgpu_xcp.{}", node), "", fmt::format("renderD{}", 130 + node));
  }
  for (const auto& [mode, parts] : {std::pair("SPX", 1u), {"DPX", 2u}, {"CPX", 8u}}) {
    host.Put(gpu + "/current_compute_partition", mode);
    EXPECT_EQ(ListDrmDevices(host.sysfs()).size(), 1 + parts) << mode;
  }
}

TEST_F(Drm, AChannelThatIsStuckAtZeroIsPassedOver) {
  host.Put(folder + "/hwmon/hwmon0/energy1_input", "0");
  device.Read();
  EXPECT_EQ(device.last.condition.bases.energy, Basis::kUnknown);
  for (const char* meter_uj : {"5000", "5700"}) {
    host.Put(folder + "/hwmon/hwmon0/energy2_input", meter_uj);
    clock.Pass(1000);
    device.Read();
  }
  EXPECT_EQ(device.energy_uj, (Charged{{"-1 (idle)", 700}}));
}

TEST(DrmDrivers, SayHowToGetWhatIsMissing) {
  for (const auto& [driver, value] : {std::pair("panfrost", "1"), {"panthor", "3"}}) {
    DrmRig rig(driver);
    rig.host.Put(rig.folder + "/profiling", "0\n");
    rig.device.Read();
    EXPECT_EQ(rig.device.last.condition.bases.time, Basis::kUnknown);
    EXPECT_THAT(rig.device.notes(),
                HasSubstr(fmt::format("echo {} > {}/profiling", value, rig.folder)));
  }
  DrmRig rig("amdgpu");
  rig.device.Read();
  EXPECT_THAT(rig.device.notes(), HasSubstr("ROCm compute is not counted"));
}

TEST(DrmDrivers, RealTextsAreChargedAsTheirTableSays) {
  SKIP_WITHOUT_SHARED_DATA();
  const std::string table = Slurp(SharedPath("devices/index.tsv"));
  for (const std::string_view line : Split(table, '\n')) {
    const std::vector<std::string_view> cells = Split(line, '\t');
    if (cells.empty() || !cells[0].ends_with(".fdinfo")) continue;
    DrmRig rig{std::string(cells[1])};
    rig.device.Read();
    rig.host.AddProcess(100, 1001);
    rig.host.Hold(100, 3, Slurp(SharedPath("devices/" + std::string(cells[0]))));
    nlohmann::json expected = nlohmann::json::parse(cells[4]);
    uint64_t time_us = 0;
    for (const auto& engine : expected["engines"])
      time_us += engine.value("ns", uint64_t{0}) / 1000;
    EXPECT_EQ(rig.device.Read()["1001"], time_us) << cells[0];
    EXPECT_EQ(rig.device.last.condition.memory.size(), expected["bytes"].size()) << cells[0];
    for (const RegionUse& region : rig.device.last.condition.memory) {
      const nlohmann::json& bytes = expected["bytes"][region.name];
      EXPECT_EQ(region.used_bytes, bytes.at(bytes.contains("resident") ? "resident" : "total"))
          << cells[0];
    }
  }
}

}  // namespace
}  // namespace accelstat
