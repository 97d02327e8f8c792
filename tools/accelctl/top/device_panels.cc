#include "tools/accelctl/top/device_panels.h"

#include <algorithm>
#include <array>

#include "proto/abi/firmware_status.h"
#include "proto/base/text.h"
#include "tools/accelctl/memory/memory_text.h"
#include "tools/accelctl/snapshot_text.h"

namespace accelstat::top {
namespace {

constexpr int kPanelWidth = 64;  // The least that holds a graph beside the bars.
constexpr int kPanelExtraRows = 2;

double Fullness(PoolUse pool) {
  if (pool.total_bytes == 0) return 0;
  return static_cast<double>(pool.used_bytes) / static_cast<double>(pool.total_bytes);
}

Line Condition(const DeviceUse& device, bool lost) {
  const accel::v1::Health& health = device.info.health();
  Line line = {{fmt::format("accel{:<2} ", device.info.index()), Style::kBold}};
  if (lost) {
    line.push_back({"STALE", Style::kWarning});
    return line;
  }
  line.push_back({Printable(health.status()), Unwell(device) ? Style::kBad : Style::kGood});
  if (health.stale()) {
    line.push_back({fmt::format("  STALE {} s", health.sample_age_ms() / 1000), Style::kWarning});
  }
  if (device.paused) line.push_back({"  paused", Style::kWarning});
  return line;
}

std::string Megahertz(const DeviceUse& device) {
  if (device.info.health().frequency_khz() == 0) return "- MHz";  // A replay does not know it.
  return fmt::format("{} MHz", (device.info.health().frequency_khz() + 500) / 1000);
}

// An estimate has a ~ before it.
Line SensorSpans(const accel::v1::Device& device, bool with_energy) {
  const accel::v1::Sensors& sensors = device.sensors();
  Line line;
  if (sensors.has_temperature_millicelsius()) {
    line.push_back({fmt::format("  {:.1f} C", sensors.temperature_millicelsius() / 1e3)});
  }
  if (sensors.has_power_microwatts()) {
    line.push_back(
        {fmt::format("  {:.2f} W", static_cast<double>(sensors.power_microwatts()) / 1e6)});
  }
  if (with_energy && sensors.has_energy_microjoules()) {
    const bool estimated = device.bases().energy() == accel::v1::Bases::ESTIMATED;
    line.push_back({fmt::format("  {}{:.1f} J", estimated ? "~" : "",
                                static_cast<double>(sensors.energy_microjoules()) / 1e6)});
  }
  return line;
}

std::string BusyText(const DeviceUse& device) {
  return Percent(device.busy, EstimatesTime(device.info));
}

// All regions of a real device together. The total is 0 unless the device tells it.
std::optional<PoolUse> RealMemory(const accel::v1::Device& device) {
  if (device.bases().memory() == accel::v1::Bases::UNKNOWN) return std::nullopt;
  PoolUse pool;
  for (const accel::v1::MemoryRegion& region : device.memory()) {
    pool.used_bytes += region.used_bytes();
    pool.total_bytes += region.total_bytes();
  }
  return pool;
}

Line Gauge(std::string_view label, double fraction, Style style, const std::string& figure,
           const View& view) {
  Line line = {{fmt::format("  {:<5}", label)}};
  Append(line, Bar(fraction, view.width / 8, style, view.unicode));
  line.push_back({" " + Pad(figure, 21)});
  return line;
}

Line PoolGauge(std::string_view label, PoolUse pool, const View& view) {
  if (pool.total_bytes == 0) return Gauge(label, 0, Style::kDim, "-", view);
  return Gauge(label, Fullness(pool), Fullness(pool) < 0.9 ? Style::kGood : Style::kBad,
               BinarySize(pool.used_bytes) + " / " + BinarySize(pool.total_bytes), view);
}

std::array<Line, 3> Gauges(const DeviceUse& device, Style style, const View& view) {
  const Line busy = Gauge("busy", device.busy.value_or(0), style, BusyText(device), view);
  if (!device.info.is_hardware_like()) {
    return {busy, PoolGauge("DRAM", device.dram, view), PoolGauge("L1", device.l1, view)};
  }
  const std::optional<PoolUse> memory = RealMemory(device.info);
  if (!memory || memory->total_bytes > 0) {
    return {busy, PoolGauge("mem", memory.value_or(PoolUse()), view)};
  }
  return {busy, Gauge("mem", 0, Style::kDim, BinarySize(memory->used_bytes), view)};
}

Line Title(const DeviceUse& device, bool lost) {
  Line title = Condition(device, lost);
  const bool real = device.info.is_hardware_like();
  const uint32_t clusters = device.info.clusters();
  if (!real) title.push_back({"  " + Megahertz(device)});
  Append(title, SensorSpans(device.info, true));
  title.push_back({"  " + ModelAndId(device.info, ", "), Style::kDim});
  if (!real)
    title.push_back(
        {fmt::format(", {} cluster{}", clusters, clusters == 1 ? "" : "s"), Style::kDim});
  return title;
}

void AddPanel(const DeviceUse& device, bool lost, int rows, Page& page) {
  const View& view = page.view;
  const Style style = lost || Unwell(device) ? Style::kDim : Style::kGraph;
  page.lines.push_back(Title(device, lost));
  const std::array<Line, 3> gauges = Gauges(device, style, view);
  const int gauge_width = std::max({Width(gauges[0]), Width(gauges[1]), Width(gauges[2])});
  for (int row = 0; row < rows; ++row) {
    const char* label = row == 0 ? "100%" : row == rows - 1 ? "0%" : "";
    Line line = {{fmt::format("{:>4} {}", label, view.unicode ? "│" : "|"), Style::kDim}};
    const int width = view.width - Width(line) - gauge_width;
    line.push_back({GraphRow(device.history, width, row, rows, view.unicode), style});
    if (const int gauge = row - (rows - 3); gauge >= 0) {
      Append(line, gauges[static_cast<size_t>(gauge)]);
    }
    page.lines.push_back(line);
  }
  Line& engines = page.lines.emplace_back();
  for (const auto& [name, share] : device.engines) {
    engines.push_back({fmt::format("{}{} {}", engines.empty() ? "      " : "  ", Printable(name),
                                   Percent(share, EstimatesTime(device.info))),
                       share > 0 ? Style::kPlain : Style::kDim});
  }
}

Line DeviceLine(const DeviceUse& device, bool lost, const View& view) {
  Line line = Condition(device, lost);
  line.push_back({Pad("", (view.width < kPanelWidth ? 0 : 18) - Width(line))});
  line.push_back({fmt::format(" {:>6}", BusyText(device))});
  if (device.info.is_hardware_like()) {
    const std::optional<PoolUse> memory = RealMemory(device.info);
    line.push_back({fmt::format("  mem {:>10}", memory ? BinarySize(memory->used_bytes) : "-")});
  } else {
    line.push_back({fmt::format(" {:>8}", Megahertz(device))});
    line.push_back({fmt::format("  DRAM {:>3.0f}%", Fullness(device.dram) * 100)});
    line.push_back({fmt::format("  L1 {:>3.0f}%", Fullness(device.l1) * 100)});
  }
  Append(line, SensorSpans(device.info, false));
  line.push_back({"  "});
  line.push_back(
      {GraphRow(device.history, view.width - Width(line), 0, 1, view.unicode), Style::kGraph});
  return line;
}

}  // namespace

bool Unwell(const DeviceUse& device) {
  const accel::v1::Health& health = device.info.health();
  return health.stale() || !IsWorking(health.status());
}

void AddDevices(const std::vector<DeviceUse>& devices, bool lost, int room, Page& page) {
  View& view = page.view;
  const int count = static_cast<int>(devices.size());
  const int graph_rows =
      view.height ? std::min(room / std::max(count, 1) - kPanelExtraRows, *view.height / 4) : 3;
  const int shown = count <= room ? count : std::max(room - 1, 1);
  view.first_device = std::clamp(view.first_device, 0, count - shown);
  if (graph_rows >= 3 && view.width >= kPanelWidth) {
    for (const DeviceUse& device : devices) AddPanel(device, lost, std::min(graph_rows, 10), page);
    return;
  }
  for (int i = view.first_device; i < view.first_device + shown; ++i) {
    page.lines.push_back(DeviceLine(devices[static_cast<size_t>(i)], lost, view));
  }
  if (shown == room) return;
  Line& last = page.lines.emplace_back();
  if (shown == count) return;
  last.push_back(
      {fmt::format("devices {}-{} of {}", view.first_device + 1, view.first_device + shown, count),
       Style::kDim});
  if (const auto unwell = std::count_if(devices.begin(), devices.end(), Unwell); unwell > 0) {
    last.push_back({fmt::format("  {} unwell", unwell), Style::kBad});
  }
  last.push_back({"; [ and ] scroll", Style::kDim});
}

}  // namespace accelstat::top
