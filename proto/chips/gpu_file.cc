#include "proto/chips/gpu_file.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "proto/base/file.h"
#include "proto/base/key_values.h"
#include "proto/base/size.h"
#include "proto/base/text.h"
#include "proto/base/time.h"

namespace accelstat {
namespace {

constexpr std::pair<std::string_view, std::string_view> kBuiltinGpus[] = {
#include "gpus.inc"
};

constexpr size_t kMaxGpuFileBytes = 64 << 10, kMaxGpuNameBytes = 48;

std::vector<std::string_view> BuiltinGpuNames() {
  std::vector<std::string_view> names;
  for (const auto& [name, text] : kBuiltinGpus) names.push_back(name);
  return names;
}

bool SetWatts(const std::string& text, uint32_t& milliwatts) {
  std::string number = Lower(text);
  if (number.ends_with('w')) number.pop_back();
  const double watts = ParseReal(Trim(number)).value_or(-1);
  if (watts < 0 || watts > 10'000) return false;
  milliwatts = static_cast<uint32_t>(std::lround(watts * 1000));
  return true;
}

bool SetLacks(const std::string& text, GpuModel& model) {
  // In the order of gpu::Part.
  constexpr std::string_view kParts[] = {"utilization", "samples", "processes", "accounting",
                                         "memory",      "power",   "energy",    "temperature"};
  for (const std::string_view word : Split(text, ',')) {
    const auto* part = std::ranges::find(kParts, Lower(Trim(word)));
    if (part == std::end(kParts)) return false;
    model.lacks.set(gpu::kUtilization + static_cast<size_t>(part - kParts));
  }
  return true;
}

struct GpuKey {
  std::string_view name;
  bool required;
  std::string_view takes;
  bool (*set)(const std::string&, GpuModel&);
};

constexpr GpuKey kGpuKeys[] = {
    {"name", true, "printable text of up to 48 bytes",
     [](const std::string& text, GpuModel& model) {
       model.name = text + gpu::kSimulatedMark;
       return !text.empty() && PrintableWithin(text, kMaxGpuNameBytes) == text;
     }},
    {"memory", true, "a size from 1 MiB to 64 TiB, such as 80 GiB",
     [](const std::string& text, GpuModel& model) {
       model.memory_bytes = ParseBytesWithin(text, 1 << 20, uint64_t{64} << 40).value_or(0);
       return model.memory_bytes > 0;
     }},
    {"idle_power", true, "watts from 0 to 10000, such as 70 W",
     [](const std::string& text, GpuModel& model) { return SetWatts(text, model.idle_mw); }},
    {"full_power", true, "watts from idle_power to 10000, such as 700 W",
     [](const std::string& text, GpuModel& model) {
       return SetWatts(text, model.full_mw) && model.full_mw >= model.idle_mw;
     }},
    {"sample_period", false, "a time from 100ms to 1s",
     [](const std::string& text, GpuModel& model) {
       model.sample_period_ns = ParseDurationNs(text).value_or(0) / 1000 * 1000;
       return model.sample_period_ns >= 100'000'000 && model.sample_period_ns <= 1'000'000'000;
     }},
    {"clock", false, "a frequency such as 1980 MHz",
     [](const std::string& text, GpuModel& model) {
       return (model.clock_khz = ParseKhz(text).value_or(0)) > 0;
     }},
    {"lacks", false,
     "a list, with commas, of utilization, samples, processes, accounting, memory, power, energy "
     "and temperature",
     SetLacks},
};

absl::StatusOr<GpuModel> ParseGpuFile(std::string_view bytes, std::string_view place) {
  std::vector<std::string_view> names = {"version"};
  for (const GpuKey& key : kGpuKeys) names.push_back(key.name);
  ACCEL_ASSIGN(const KeyLines lines, ParseKeyLines(bytes, place, names));
  GpuModel model;
  for (const GpuKey& key : kGpuKeys) {
    const auto line = lines.find(key.name);
    if (line == lines.end()) {
      if (key.required) return Invalid("{}: {} is missing; give {}", place, key.name, key.takes);
    } else if (!key.set(line->second.value, model)) {
      return Invalid("{}:{}: {}: {} is not {}", place, line->second.number, key.name,
                     Quote(line->second.value), key.takes);
    }
  }
  return model;
}

}  // namespace

std::string GpuChoices() { return fmt::format("{}|FILE", fmt::join(BuiltinGpuNames(), "|")); }

absl::StatusOr<GpuModel> LoadGpu(const std::string& choice) {
  for (const auto& [name, text] : kBuiltinGpus) {
    if (name == Lower(choice)) return ParseGpuFile(text, name);
  }
  if (choice.find_first_of("/.") == std::string::npos && access(choice.c_str(), F_OK) != 0) {
    return Invalid("unknown GPU {}; {}", Quote(choice), Suggest(choice, BuiltinGpuNames()));
  }
  ACCEL_ASSIGN(const std::string text, ReadFile(choice, kMaxGpuFileBytes));
  return ParseGpuFile(text, Printable(choice));
}

}  // namespace accelstat
