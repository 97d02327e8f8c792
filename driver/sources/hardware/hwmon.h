// A device's sensors. See https://docs.kernel.org/hwmon/sysfs-interface.html.
#pragma once

#include "driver/sources/source.h"

namespace accelstat {

// The paths of the sensors below a device's sysfs folder. Finding them does not wake the device.
struct HwmonFiles {
  static HwmonFiles Of(const std::string& folder);

  SensorSet sensors() const {
    return {!temperature.empty(), !power.empty(), !energy.empty() || !power.empty()};
  }
  void FillBases(Bases& bases) const;

  std::string temperature, energy;
  std::vector<std::string> power;  // The same figure under two names, of which one may fail.
};

// Estimates energy from readings of power, for a device that has no meter.
class PowerIntegral {
 public:
  // Without a reading, as while the device sleeps, nothing is added until the next two.
  void Add(std::optional<uint64_t> power_uw, uint64_t now_ns);
  // What has been added since the last call.
  MeterSpan Take();

 private:
  std::optional<uint64_t> last_uw_;
  uint64_t last_ns_ = 0;
  double energy_uj_ = 0;
  uint64_t span_ns_ = 0;
};

class Hwmon {
 public:
  // Reads the sensors into the report, which may wake the device.
  void Read(const HwmonFiles& files, SourceState& state, Report& report);
  // Gives the last values again.
  void Repeat(const HwmonFiles& files, Report& report);
  void Forget();

 private:
  std::optional<int32_t> temperature_mc_;
  std::optional<uint64_t> power_uw_;
  PowerIntegral integral_;
};

}  // namespace accelstat
