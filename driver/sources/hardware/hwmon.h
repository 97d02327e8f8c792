// A device's sensors. See https://docs.kernel.org/hwmon/sysfs-interface.html.
#pragma once

#include "driver/energy/meter.h"
#include "driver/sources/source.h"

namespace accelstat {

// The paths of the sensors below a device's sysfs folder. Finding them does not wake the device.
struct HwmonFiles {
  static HwmonFiles Of(const std::string& folder);

  SensorSet sensors() const {
    return {!temperature.empty(), !power.empty(), !energy.empty() || !power.empty()};
  }
  void FillBases(Bases& bases) const;

  std::string temperature;
  std::vector<std::string> energy;  // The whole card's, and then those of its parts.
  std::vector<std::string> power;   // The same figure under two names, of which one may fail.
  std::vector<std::string> limits;  // Of power.
  bool has_northbridge = false;     // Of AMD's devices, only APUs show its voltage.
};

class Hwmon {
 public:
  // Reads the sensors into the report, which may wake the device.
  void Read(const HwmonFiles& files, uint64_t now_ns, SourceState& state, Report& report);
  // Gives the last values again.
  void Repeat(const HwmonFiles& files, uint64_t now_ns, SourceState& state, Report& report);
  void Forget();
  // The device draws next to nothing while it sleeps, so that time is not part of a meter's span.
  void NoteSlept(uint64_t time_ns) { slept_ns_ += time_ns; }

 private:
  void ReadEnergy(const HwmonFiles& files, uint64_t now_ns, accel::state::Meter& meter,
                  Report& report);

  std::optional<int32_t> temperature_mc_;
  std::optional<uint64_t> power_uw_;
  uint64_t most_uw_ = kMostPowerUw, slept_ns_ = 0;
};

}  // namespace accelstat
