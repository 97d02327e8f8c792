// Writes the manual's tables from the code's own. Each stands between a comment that names it and
// the next blank line.
//   accel-reference DOCS [--check]    With --check it only fails if a page is out of date.
#include <fmt/ranges.h>

#include "daemon/faces/http/metrics_page.h"
#include "driver/sources/replay/replay_source.h"
#include "proto/base/file.h"
#include "proto/base/text.h"
#include "proto/chips/chip_file.h"

namespace accelstat {
namespace {

std::string MetricsTable() {
  constexpr std::string_view kKinds[] = {"counter", "watermark", "utilization"};
  constexpr std::string_view kUnits[] = {"count", "cycles", "µs", "%"};
  std::string table = "| file | kind and id | unit | values | meaning |\n|---|---|---|---|---|\n";
  for (const Metric& metric : kMetrics) {
    if (metric.Has(kNoFile)) continue;
    table += fmt::format(
        "| `{}`{} | {} {} | {} | {}{} | {} |\n", metric.name,
        metric.alias.empty() ? "" : fmt::format(", `{}`", metric.alias),
        kKinds[static_cast<size_t>(metric.kind)], metric.id,
        kUnits[static_cast<size_t>(metric.unit)], metric.Has(kPerCluster) ? "each" : "one",
        metric.Has(kMultiClusterOnly) ? "; needs several clusters" : "", metric.meaning);
  }
  return table;
}

// Read from a real page, of a device that has a sample of every family.
std::string SeriesTable() {
  ReplaySource source({.chip = &Rio()}, std::make_shared<Tape>(), std::nullopt);
  Device device({}, source, [](Clock::time_point) {});
  // Only a real device has engines, and only the simulated one all the counters.
  DeviceInfo info = source.info();
  Chip chip = Rio();
  chip.real = true;
  info.chip = &chip;
  info.sensors = {true, true, true};
  device.OnInfo(info).IgnoreError();
  device.OnReport({.condition = {.frequency_khz = 1,
                                 .bases = {Basis::kMeasured},
                                 .temperature_mc = 1,
                                 .power_uw = 1,
                                 .memory = {{"vram", 1, 1}}},
                   .firmware = {{.stacks = {{0, 1}}}},
                   .engines = {{"gfx"}}});
  const JobSeries jobs(1, device.ledger());
  MetricsPage metrics({}, 1);
  metrics.AddDevice(device, nullptr, &jobs);
  const std::string page = metrics.Render();
  const std::vector<std::string_view> lines = Split(page, '\n');
  std::string table = "| name | labels | meaning |\n|---|---|---|\n";
  for (size_t i = 0; i < lines.size(); ++i) {
    if (!lines[i].starts_with("# HELP ")) continue;
    const std::string_view name = Split(lines[i], ' ')[2];
    const std::string_view first_sample = lines[i + 2].substr(name.size());
    std::vector<std::string> labels;
    for (const std::string_view pair : Split(first_sample.substr(1), ',')) {
      if (first_sample[0] == '{') labels.push_back(fmt::format("`{}`", Split(pair, '=')[0]));
    }
    table += fmt::format("| `{}` | {} | {} |\n", name, fmt::join(labels, ", "),
                         lines[i].substr(lines[i].find(name) + name.size() + 1));
  }
  return table;
}

std::string ChipKeysTable() {
  std::string table = "| key | takes | meaning |\n|---|---|---|\n";
  for (const auto& [name, value, meaning] : ChipKeys()) {
    table += fmt::format("| `{}` | {} | {} |\n", name, value.takes, meaning);
  }
  return table;
}

absl::Status Update(const std::string& path, std::string_view name, const std::string& table,
                    bool check) {
  ACCEL_ASSIGN(const std::string page, ReadFile(path, 1 << 20));
  const std::string mark = fmt::format("<!-- {}: made by tools/make-reference -->\n", name);
  if (page.find(mark) == std::string::npos) return Invalid("{}: has no line {}", path, mark);
  const size_t begin = page.find(mark) + mark.size();
  const size_t end = std::min(page.find("\n\n", begin - 1), page.size() - 1) + 1;
  if (page.substr(begin, end - begin) == table) return absl::OkStatus();
  if (check) return Invalid("{} is out of date; run tools/make-reference", path);
  return WriteFile(path, page.substr(0, begin) + table + page.substr(end));
}

}  // namespace
}  // namespace accelstat

int main(int argc, char** argv) {
  using namespace accelstat;
  const std::string folder = fmt::format("{}/reference/", argc > 1 ? argv[1] : "docs");
  const bool check = argc > 2;
  absl::Status status = Update(folder + "metrics.md", "files", MetricsTable(), check);
  status.Update(Update(folder + "metrics.md", "series", SeriesTable(), check));
  status.Update(Update(folder + "chips.md", "keys", ChipKeysTable(), check));
  if (!status.ok()) fmt::print(stderr, "{}\n", Message(status));
  return status.ok() ? 0 : 1;
}
