#include "firmware-sim/model/energy.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <cmath>

#include "firmware-sim/model/array_config.h"
#include "proto/base/file.h"
#include "proto/base/key_values.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

constexpr double kMaxPicojoules = 1e9;

// Follows the straight line, on logarithmic axes, through the two nearest entries.
double AtSize(const SramEnergy& energy, uint64_t kb) {
  if (energy.size() == 1) return energy.begin()->second;
  if (const auto listed = energy.find(kb); listed != energy.end()) return listed->second;
  auto upper = energy.upper_bound(kb);
  if (upper == energy.begin()) ++upper;
  if (upper == energy.end()) --upper;
  const auto lower = std::prev(upper);
  const auto log_ratio = [&lower](uint64_t size) {
    return std::log(static_cast<double>(size) / static_cast<double>(lower->first));
  };
  const double growth =
      std::pow(upper->second / lower->second, log_ratio(kb) / log_ratio(upper->first));
  return std::min(lower->second * growth, kMaxPicojoules);
}

absl::StatusOr<double> ParsePicojoules(std::string_view text) {
  std::string number = Lower(Trim(text));
  if (number.ends_with("pj")) number.resize(number.size() - 2);
  double pj = 0;
  if (absl::SimpleAtod(number, &pj) && pj >= 0 && pj <= kMaxPicojoules) return std::abs(pj);
  return Invalid("{} is not picojoules; write a number from 0 to 1e9, as in 2.5",
                 Quote(Trim(text)));
}

// "2.5", or "1.25 at 8, 2.5 at 32".
absl::StatusOr<SramEnergy> ParseSramEnergy(std::string_view text) {
  const std::string lower = Lower(text);
  if (lower.find("at") == lower.npos) {
    ACCEL_ASSIGN(const double pj, ParsePicojoules(text));
    return SramEnergy{{0, pj}};
  }
  SramEnergy energy;
  for (const std::string& entry :
       std::vector<std::string>(absl::StrSplit(lower, absl::ByAnyChar(",;")))) {
    const size_t at = entry.find("at");
    if (at == entry.npos) return Invalid("{} is not PICOJOULES at KB", Quote(Trim(entry)));
    ACCEL_ASSIGN(const double pj, ParsePicojoules(entry.substr(0, at)));
    ACCEL_ASSIGN(const uint64_t kb, ParseSramKb(entry.substr(at + 2)));
    if (pj == 0) return Invalid("a list by size cannot have 0 picojoules");
    if (!energy.emplace(kb, pj).second) return Invalid("{} KB is listed twice", kb);
  }
  return energy;
}

absl::Status SetEnergy(std::string_view key, std::string_view value, EnergyTable& table) {
  const std::map<std::string_view, double*> numbers = {{"mac", &table.mac},
                                                       {"idle", &table.idle},
                                                       {"dram_read", &table.dram_read},
                                                       {"dram_write", &table.dram_write}};
  if (numbers.contains(key)) {
    ACCEL_ASSIGN(*numbers.at(key), ParsePicojoules(value));
  } else if (key != "version") {
    ACCEL_ASSIGN((key == "sram_read" ? table.sram_read : table.sram_write), ParseSramEnergy(value));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<EnergyTable> ParseEnergyTable(std::string_view bytes, std::string_view name) {
  const std::string place = Printable(name);
  ACCEL_ASSIGN(const KeyLines lines, ParseKeyLines(bytes, place,
                                                   {"version", "mac", "idle", "sram_read",
                                                    "sram_write", "dram_read", "dram_write"}));
  if (lines.empty()) return Invalid("{}: sets nothing; add a line such as mac = 0.3", place);
  EnergyTable table;
  for (const auto& [key, line] : lines) {
    ACCEL_TRY(
        At(fmt::format("{}:{}: {}", place, line.number, key), SetEnergy(key, line.value, table)));
  }
  return table;
}

absl::StatusOr<EnergyTable> LoadEnergyTable(const std::string& path) {
  ACCEL_ASSIGN(const std::string bytes, ReadFile(path, kMaxEnergyTableBytes));
  return ParseEnergyTable(bytes, path);
}

EnergyPrices::EnergyPrices(const EnergyTable& table, const SramSizes& kb)
    : mac(table.mac),
      idle(table.idle),
      dram_read(table.dram_read),
      dram_write(table.dram_write),
      sram{AtSize(table.sram_read, kb[kIfmap]), AtSize(table.sram_read, kb[kFilter]),
           AtSize(table.sram_write, kb[kOfmap])} {}

Energy::Energy(const ArrayUsage& usage, const ArrayShape& array, const EnergyTable& table)
    : Energy(usage, array, EnergyPrices(table, array.srams ? array.srams->kb : kUsualSramKb)) {}

Energy::Energy(const ArrayUsage& usage, const ArrayShape& array, const EnergyPrices& prices) {
  const auto real = [](uint64_t count) { return static_cast<double>(count); };
  const double idle = real(usage.cycles) * real(array.rows * array.columns) - real(usage.macs);
  parts = {{{"mac", real(usage.macs), prices.mac},
            {"ifmap_sram_read", real(usage.sram.ifmap_reads), prices.sram[kIfmap]},
            {"filter_sram_read", real(usage.sram.filter_reads), prices.sram[kFilter]},
            {"ofmap_sram_write", real(usage.sram.ofmap_writes), prices.sram[kOfmap]},
            {"dram_read", real(usage.dram_read_bytes), prices.dram_read},
            {"dram_write", real(usage.dram_written_bytes), prices.dram_write},
            {"idle", std::max(idle, 0.0), prices.idle}}};
}

double Energy::pj() const {
  double sum = 0;
  for (const EnergyPart& part : parts) sum += part.pj();
  return sum;
}

}  // namespace accelstat
