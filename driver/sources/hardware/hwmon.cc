#include "driver/sources/hardware/hwmon.h"

#include <algorithm>
#include <utility>

#include "driver/host/kernel_files.h"
#include "driver/report/counters.h"

namespace accelstat {
namespace {

// No accelerator draws 100 kW. Some drivers give all ones when a read fails.
constexpr uint64_t kMostPowerUw = 100'000'000'000;

}  // namespace

// Only the lowest channel of each kind is taken. It is the whole card, and the others are its
// parts.
HwmonFiles HwmonFiles::Of(const std::string& folder) {
  HwmonFiles files;
  for (const std::string& chip : ListFolder(folder + "/hwmon")) {
    const std::string chip_folder = fmt::format("{}/hwmon/{}/", folder, chip);
    for (const std::string& name : ListFolder(chip_folder)) {
      const std::string path = chip_folder + name;
      const bool input = name.ends_with("_input");
      if (input && name.starts_with("temp") && files.temperature.empty()) files.temperature = path;
      if (input && name.starts_with("energy") && files.energy.empty()) files.energy = path;
      if (!name.starts_with("power") || !(input || name.ends_with("_average"))) continue;
      const std::string channel = path.substr(0, path.rfind('_') + 1);
      if (files.power.empty() || files.power[0].starts_with(channel)) files.power.push_back(path);
    }
  }
  return files;
}

void HwmonFiles::FillBases(Bases& bases) const {
  if (!temperature.empty()) bases.temperature = Basis::kMeasured;
  if (!power.empty()) {
    bases.power = Basis::kMeasured;
    bases.energy = Basis::kEstimated;
  }
  if (!energy.empty()) bases.energy = Basis::kMeasured;
}

void PowerIntegral::Add(std::optional<uint64_t> power_uw, uint64_t now_ns) {
  if (power_uw && last_uw_) {
    const double mean_uw = (static_cast<double>(*last_uw_) + static_cast<double>(*power_uw)) / 2;
    energy_uj_ += mean_uw * static_cast<double>(now_ns - last_ns_) / 1e9;
    span_ns_ += now_ns - last_ns_;
  }
  last_uw_ = power_uw;
  last_ns_ = now_ns;
}

MeterSpan PowerIntegral::Take() {
  const auto whole_uj = static_cast<uint64_t>(energy_uj_);
  energy_uj_ -= static_cast<double>(whole_uj);
  return {whole_uj, std::exchange(span_ns_, 0)};
}

void Hwmon::Read(const HwmonFiles& files, SourceState& state, Report& report) {
  temperature_mc_ = ReadKernelNumber<int32_t>(files.temperature);
  power_uw_.reset();
  for (const std::string& path : files.power) {
    if (!power_uw_) power_uw_ = ReadKernelNumber(path);
    if (power_uw_ > kMostPowerUw) power_uw_.reset();
  }
  Repeat(files, report);
  if (files.energy.empty()) {
    if (!files.power.empty()) report.meter = integral_.Take();
  } else if (const std::optional<uint64_t> meter_uj = ReadKernelNumber(files.energy)) {
    report.meter = ReadMeter(*state.mutable_meter(), *meter_uj, BootTimeNs());
  }
}

void Hwmon::Repeat(const HwmonFiles& files, Report& report) {
  report.condition.temperature_mc = temperature_mc_;
  report.condition.power_uw = power_uw_;
  // The clock stops while the machine is suspended, and so does the device.
  integral_.Add(power_uw_, ToNs(Clock::now().time_since_epoch()));
  // A meter that has not moved: the time in this report waits for its energy.
  if (files.sensors().energy) report.meter.emplace();
}

void Hwmon::Forget() {
  temperature_mc_.reset();
  power_uw_.reset();
  integral_.Add(std::nullopt, 0);
}

}  // namespace accelstat
