#include "driver/sources/hardware/hwmon.h"

#include <algorithm>
#include <utility>

#include "driver/host/kernel_files.h"

namespace accelstat {
namespace {

// Some drivers give all ones when a read fails.
std::optional<uint64_t> ReadPowerUw(const std::string& path) {
  const std::optional<uint64_t> power_uw = ReadKernelNumber(path);
  return power_uw > 2 * kMostPowerUw ? std::nullopt : power_uw;
}

}  // namespace

// The lowest channel of each kind is the whole card, and the others are its parts.
HwmonFiles HwmonFiles::Of(const std::string& folder) {
  HwmonFiles files;
  for (const std::string& chip : ListFolder(folder + "/hwmon")) {
    const std::string chip_folder = fmt::format("{}/hwmon/{}/", folder, chip);
    for (const std::string& name : ListFolder(chip_folder)) {
      const std::string path = chip_folder + name;
      const bool input = name.ends_with("_input");
      if (input && name.starts_with("temp") && files.temperature.empty()) files.temperature = path;
      if (input && name.starts_with("energy")) files.energy.push_back(path);
      if (name == "in1_label") files.has_northbridge = ReadKernelText(path) == "vddnb";
      if (!name.starts_with("power")) continue;
      const std::string channel = path.substr(0, path.rfind('_') + 1);
      const auto add = [&](std::vector<std::string>& paths) {
        if (paths.empty() || paths[0].starts_with(channel)) paths.push_back(path);
      };
      if (name.ends_with("_cap") || name.ends_with("_crit") ||
          name.substr(name.find('_') + 1) == "max") {
        add(files.limits);
      }
      if (input || name.ends_with("_average")) add(files.power);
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

void Hwmon::Read(const HwmonFiles& files, uint64_t now_ns, SourceState& state, Report& report) {
  temperature_mc_ = ReadKernelNumber<int32_t>(files.temperature);
  power_uw_.reset();
  for (const std::string& path : files.power) {
    if (!power_uw_) power_uw_ = ReadPowerUw(path);
  }
  most_uw_ = kMostPowerUw;
  for (const std::string& path : files.limits) {
    // A limit of 0 is switched off.
    if (const uint64_t uw = ReadPowerUw(path).value_or(0); uw > 0)
      most_uw_ = std::min(most_uw_, uw);
  }
  Repeat(files, now_ns, state, report);
  if (!files.energy.empty()) ReadEnergy(files, now_ns, *state.mutable_meter(), report);
}

void Hwmon::ReadEnergy(const HwmonFiles& files, uint64_t now_ns, accel::state::Meter& meter,
                       Report& report) {
  // A card's channel can be stuck at 0, so the first that has counted anything is taken for good.
  for (uint32_t channel = 0; meter.energy_uj().highest() == 0 && channel < files.energy.size();
       ++channel) {
    if (ReadKernelNumber(files.energy[channel]).value_or(0) == 0) continue;
    if (channel != meter.channel()) meter.Clear();
    meter.set_channel(channel);
    break;
  }
  if (meter.channel() >= files.energy.size()) meter.Clear();
  const std::optional<uint64_t> meter_uj = ReadKernelNumber(files.energy[meter.channel()]);
  if (!meter_uj) return;
  report.meter = ReadMeter(meter, *meter_uj, now_ns, most_uw_);
  if (meter.energy_uj().highest() == 0) report.condition.bases.energy = Basis::kUnknown;
  if (!report.meter || report.meter->span_ns == 0) return;
  report.meter->span_ns -= std::min(report.meter->span_ns, std::exchange(slept_ns_, 0));
}

void Hwmon::Repeat(const HwmonFiles& files, uint64_t now_ns, SourceState& state, Report& report) {
  report.condition.temperature_mc = temperature_mc_;
  report.condition.power_uw = power_uw_;
  if (!files.energy.empty()) {
    report.meter.emplace();  // It has not moved, so the time in this report waits for its energy.
  } else if (!files.power.empty()) {
    report.meter = IntegratePower(*state.mutable_meter(), power_uw_, now_ns, most_uw_);
  }
}

void Hwmon::Forget() {
  temperature_mc_.reset();
  power_uw_.reset();
}

}  // namespace accelstat
