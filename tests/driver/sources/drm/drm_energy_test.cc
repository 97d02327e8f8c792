// Who pays for a DRM device's energy.
#include "tests/driver/sources/drm/drm_rig.h"

namespace accelstat {
namespace {

// A card that may draw 320 W, with one client. Each reading is a second after the last.
struct MeteredRig : DrmRig {
  explicit MeteredRig(const std::string& driver) : DrmRig(driver) {
    host.AddProcess(100, 1001);
    host.Put(hwmon + (driver == "i915" ? "power1_max" : "power1_cap"), "320000000");
    host.Put(hwmon + "power1_crit", "640000000");
    Second(0, 0);
  }
  void Second(uint64_t joules, uint64_t time_us) {
    clock.Pass(1000);
    host.Put(hwmon + "energy1_input", std::to_string(meter_uj += joules * 1'000'000));
    host.Hold(100, 3, ClientText(1, busy_us += time_us));
    device.Read();
  }

  std::string hwmon = folder + "/hwmon/hwmon0/";
  uint64_t meter_uj = 900'000'000'000, busy_us = 0;
};

TEST(DrmEnergy, UnseenWorkIsNeitherABystandersNorIdle) {
  MeteredRig rig("i915");
  rig.Second(20, 0);
  for (int second = 0; second < 60; ++second) rig.Second(300, second == 30 ? 10'000 : 0);
  // 10 ms at 320 W, and 61 s less those at 20 W.
  EXPECT_EQ(rig.device.energy_uj, (Charged{{"1001", 3'200'000},
                                           {"-1 (idle)", 1'219'800'000},
                                           {"-1 (unattributed)", 16'797'000'000}}));
  EXPECT_EQ(rig.device.state().idle_power_uw(), 20'000'000u);
}

TEST(DrmEnergy, WithRocmOrACpuOnTheMeterNothingIsIdle) {
  for (const bool apu : {false, true}) {
    MeteredRig rig("amdgpu");
    rig.host.Put(apu ? rig.hwmon + "in1_label" : "sys/class/kfd/kfd/proc/7/pasid", "vddnb\n");
    rig.Second(100, 0);
    rig.Second(100, 250'000);
    EXPECT_EQ(rig.device.energy_uj["1001"], apu ? 0u : 25'000'000u);
    EXPECT_EQ(rig.device.energy_uj["-1 (unattributed)"], apu ? 200'000'000u : 175'000'000u);
    EXPECT_FALSE(rig.device.state().has_idle_power_uw());
  }
}

TEST(DrmEnergy, RocmOnAnotherGpuChangesNothing) {
  MeteredRig rig("amdgpu");
  const std::string kfd = "sys/class/kfd/kfd/";
  rig.host.Put(kfd + "topology/nodes/1/properties", "simd_count 8\ndrm_render_minor 128\n");
  rig.host.Put(kfd + "topology/nodes/1/gpu_id", "5100\n");
  rig.host.Put(kfd + "proc/7/vram_5100", "0\n");
  rig.host.Put(kfd + "proc/7/vram_6200", "4096\n");
  rig.Second(20, 0);
  rig.Second(140, 400'000);
  EXPECT_EQ(rig.device.energy_uj["1001"], 128'000'000u);
}

TEST(DrmEnergy, EnergyThatASensorShowsLateIsStillTheJobs) {
  MeteredRig rig("i915");
  rig.Second(20, 0);
  rig.Second(170, 1'000'000);
  rig.Second(170, 0);
  EXPECT_EQ(rig.device.energy_uj, (Charged{{"1001", 320'000'000}, {"-1 (idle)", 40'000'000}}));
}

TEST(DrmEnergy, IdlePowerOutlastsARestartAndAReboot) {
  MeteredRig rig("i915");
  rig.Second(20, 0);
  rig.device.Restart();
  rig.Second(140, 400'000);
  EXPECT_EQ(rig.device.energy_uj["1001"], 128'000'000u);
  rig.host.Reboot();
  rig.device.Restart();
  rig.device.Read();
  EXPECT_EQ(rig.device.state().idle_power_uw(), 20'000'000u);
}

TEST(DrmEnergy, ALeapIsNotChargedAndAGapIsNobodys) {
  MeteredRig rig("i915");
  for (const uint64_t joules : {100, 262'144, 0, 100}) rig.Second(joules, 1'000'000);
  EXPECT_EQ(rig.device.energy_uj, (Charged{{"1001", 200'000'000}}));
  // Its register wraps while we are down, so the meter shows too little.
  rig.clock.Pass(3'600'000);
  rig.device.Restart();
  rig.Second(500, 0);
  EXPECT_EQ(rig.device.energy_uj["-1 (unattributed)"], 500'000'000u);
  EXPECT_FALSE(rig.device.state().has_idle_power_uw());
}

}  // namespace
}  // namespace accelstat
