#include "tools/accelctl/snapshot_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <numeric>

#include "proto/base/text.h"
#include "proto/base/uid.h"
#include "proto/metrics/metrics.h"
#include "tools/accelctl/table.h"

namespace accelstat {
namespace {

std::string UidTableText(const accel::v1::Snapshot& snapshot) {
  if (snapshot.uids().empty()) {
    return LacksTime(snapshot.device()) ? "Its time is unknown; 'accelctl status' says why.\n"
                                        : "No uid has used the device yet.\n";
  }
  std::vector<std::string> headings = {"uid", "user", "time (us)", "share"};
  for (const uint32_t khz : snapshot.frequencies_khz()) {
    headings.push_back(fmt::format("{} MHz", khz / 1000.0));
  }
  headings.emplace_back("energy (uJ)");
  Table table("rl" + std::string(headings.size() - 2, 'r'), headings);
  if (snapshot.device().is_hardware_like()) table.Hide({"0 MHz"});
  if (!snapshot.has_energy()) table.Hide({"energy (uJ)"});
  std::map<int32_t, uint64_t> energy_uj;
  for (const auto& part : snapshot.energy().uids()) energy_uj[part.uid()] = part.energy_uj();
  double all_us = 0;
  for (const auto& usage : snapshot.uids()) all_us += static_cast<double>(TotalUs(usage));
  for (const auto& usage : snapshot.uids()) {
    const double share = static_cast<double>(TotalUs(usage)) / std::max(all_us, 1.0);
    std::vector<std::string> cells = {std::to_string(ShownUid(usage.uid())), UserName(usage.uid()),
                                      std::to_string(TotalUs(usage)),
                                      fmt::format("{:.1f}%", 100 * share)};
    for (const uint64_t time_us : usage.time_us()) cells.push_back(std::to_string(time_us));
    cells.push_back(std::to_string(energy_uj[usage.uid()]));
    table.Add(std::move(cells));
  }
  return table.Text();
}

std::string JobTableText(const accel::v1::Snapshot& snapshot) {
  if (snapshot.jobs().empty()) return "";
  Table table("lrlrr", {"job", "uid", "user", "time (us)", "energy (uJ)"});
  if (!snapshot.has_energy()) table.Hide({"energy (uJ)"});
  UserNames names;
  for (const accel::v1::JobUsage& job : snapshot.jobs()) {
    table.Add({job.job(), std::to_string(ShownUid(job.uid())), names.Of(job.uid()),
               std::to_string(job.time_us()), std::to_string(job.energy_uj())});
  }
  return "\n" + table.Text();
}

std::string EngineTableText(const accel::v1::Snapshot& snapshot) {
  if (snapshot.engines().empty()) return "";
  Table table("lrr", {"engine", "count", "time (us)"});
  for (const accel::v1::EngineUsage& engine : snapshot.engines()) {
    table.Add({engine.name(), std::to_string(engine.capacity()), std::to_string(engine.time_us())});
  }
  return "\n" + table.Text();
}

void AddRealFigures(const accel::v1::Snapshot& snapshot, Table& table) {
  const accel::v1::Sensors& sensors = snapshot.device().sensors();
  const auto add = [&table](bool known, const std::string& name, auto value, const char* unit) {
    if (known) table.Add({name, std::to_string(value), unit});
  };
  add(sensors.has_temperature_millicelsius(), "temperature", sensors.temperature_millicelsius(),
      "mC");
  add(sensors.has_power_microwatts(), "power", sensors.power_microwatts(), "uW");
  add(sensors.has_energy_microjoules(), "energy", sensors.energy_microjoules(), "uJ");
  add(snapshot.has_energy(), "idle energy", snapshot.energy().idle_uj(), "uJ");
  for (const accel::v1::MemoryRegion& region : snapshot.device().memory()) {
    add(true, "memory: " + region.name(), region.used_bytes(), "bytes");
  }
}

std::string MetricTableText(const accel::v1::Snapshot& snapshot) {
  constexpr const char* kUnits[] = {"", "cycles", "us", "%"};
  const bool several = snapshot.clusters_size() > 1;
  Table table("lrll", {"metric", "value", "", several ? "by cluster" : ""});
  for (const Metric& metric : kMetrics) {
    const std::string name(metric.name);
    if (!snapshot.metrics().contains(name)) continue;
    std::vector<uint64_t> each;
    for (const auto& cluster : snapshot.clusters()) {
      if (several && cluster.metrics().contains(name)) each.push_back(cluster.metrics().at(name));
    }
    table.Add({name, std::to_string(snapshot.metrics().at(name)),
               kUnits[static_cast<size_t>(metric.unit)], fmt::format("{}", fmt::join(each, " "))});
  }
  if (snapshot.device().is_hardware_like()) AddRealFigures(snapshot, table);
  for (const auto& [reason, count] :
       std::map<std::string, uint64_t>(snapshot.rejected().begin(), snapshot.rejected().end())) {
    table.Add({"rejected: " + reason, std::to_string(count)});
  }
  if (snapshot.evicted_uids() > 0) {
    table.Add({"uids moved to -2147483648", std::to_string(snapshot.evicted_uids())});
  }
  return table.empty() ? "" : "\n" + table.Text();
}

}  // namespace

uint64_t TotalUs(const accel::v1::UidUsage& usage) {
  return std::accumulate(usage.time_us().begin(), usage.time_us().end(), uint64_t{0});
}

std::string ModelAndId(const accel::v1::Device& device, std::string_view between) {
  return Printable(
      fmt::format("{}{}{}", device.chip(), device.id().empty() ? "" : between, device.id()));
}

std::string BasisText(accel::v1::Bases::Basis basis) {
  return Lower(accel::v1::Bases::Basis_Name(basis));
}

std::string BasesText(const accel::v1::Bases& bases) {
  std::vector<std::string> known;
  for (const auto& [figure, basis] : {std::pair("time", bases.time()),
                                      {"energy", bases.energy()},
                                      {"power", bases.power()},
                                      {"temperature", bases.temperature()},
                                      {"memory", bases.memory()}}) {
    if (basis != accel::v1::Bases::UNKNOWN) known.push_back(figure + (" " + BasisText(basis)));
  }
  return known.empty() ? "no figures" : fmt::format("{}", fmt::join(known, ", "));
}

std::string SnapshotText(const accel::v1::Snapshot& snapshot) {
  return UidTableText(snapshot) + JobTableText(snapshot) + EngineTableText(snapshot) +
         MetricTableText(snapshot);
}

}  // namespace accelstat
