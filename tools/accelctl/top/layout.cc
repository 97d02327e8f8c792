#include "tools/accelctl/top/layout.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "proto/base/text.h"
#include "proto/base/time.h"
#include "tools/accelctl/memory/memory_text.h"

namespace accelstat::top {
namespace {

constexpr int kPanelWidth = 64;  // The least that holds a graph beside the bars.
constexpr int kPanelExtraRows = 2;

std::string Percent(Share share) { return share ? fmt::format("{:.1f}%", *share * 100) : "-"; }

double Fullness(PoolUse pool) {
  if (pool.total_bytes == 0) return 0;
  return static_cast<double>(pool.used_bytes) / static_cast<double>(pool.total_bytes);
}

bool Unwell(const DeviceUse& device) {
  const accel::v1::Health& health = device.info.health();
  return health.stale() || (health.status() != "ok" && health.status() != "suspended");
}

// `lost` means that the daemon is not answering, so the health last reported is out of date.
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

std::string SensorsText(const accel::v1::Device& device) {
  if (!device.has_sensors()) return "";
  const accel::v1::Sensors& sensors = device.sensors();
  return fmt::format("  {:.1f} C  {:.2f} W  {:.1f} J", sensors.temperature_millicelsius() / 1e3,
                     static_cast<double>(sensors.power_microwatts()) / 1e6,
                     static_cast<double>(sensors.energy_microjoules()) / 1e6);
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

void AddPanel(const DeviceUse& device, bool lost, int rows, Page& page) {
  const View& view = page.view;
  const Style style = lost || Unwell(device) ? Style::kDim : Style::kGraph;
  Line title = Condition(device, lost);
  const uint32_t clusters = device.info.clusters();
  title.push_back({"  " + Megahertz(device)});
  title.push_back({SensorsText(device.info)});
  title.push_back({"  " + Printable(device.info.chip()), Style::kDim});
  title.push_back({fmt::format(", {} cluster{}", clusters, clusters == 1 ? "" : "s"), Style::kDim});
  page.lines.push_back(title);
  const std::array gauges = {
      Gauge("busy", device.busy.value_or(0), style, Percent(device.busy), view),
      PoolGauge("DRAM", device.dram, view), PoolGauge("L1", device.l1, view)};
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
  page.lines.emplace_back();
}

Line DeviceLine(const DeviceUse& device, bool lost, const View& view) {
  Line line = Condition(device, lost);
  line.push_back({Pad("", (view.width < kPanelWidth ? 0 : 18) - Width(line))});
  line.push_back({fmt::format(" {:>6}", Percent(device.busy))});
  line.push_back({fmt::format(" {:>8}", Megahertz(device))});
  line.push_back({fmt::format("  DRAM {:>3.0f}%", Fullness(device.dram) * 100)});
  line.push_back({fmt::format("  L1 {:>3.0f}%  ", Fullness(device.l1) * 100)});
  if (device.info.has_sensors()) {
    const accel::v1::Sensors& sensors = device.info.sensors();
    line.push_back({fmt::format("{:>3.0f} C {:>5.2f} W  ", sensors.temperature_millicelsius() / 1e3,
                                static_cast<double>(sensors.power_microwatts()) / 1e6)});
  }
  line.push_back(
      {GraphRow(device.history, view.width - Width(line), 0, 1, view.unicode), Style::kGraph});
  return line;
}

// Panels if they fit `room`, or else a line each, or else some of those lines.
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

// The table's columns, from left to right. The bar goes after kShare.
enum Column : uint8_t { kName, kUid, kDevice, kShare, kTime, kMemory, kColumnCount };

struct Row {
  std::array<std::string, kColumnCount> cells;
  Style style;
  Share bar;
};

// In cells, each with the blank before it. A column that is left out has 0.
struct Widths {
  std::array<int, kColumnCount> columns;
  int bar = 0;
};

// A narrow screen loses the bar, the uid, the memory and the time, in turn, to keep the names.
// Then names give way to uids, and last it loses the device and the share.
Widths FitColumns(const std::vector<Row>& rows, bool with_device, int width) {
  constexpr int kBarFromWidth = 72, kLongName = 16;
  // Wide enough for the usual figures, so that columns do not move as those change.
  std::array<int, kColumnCount> columns = {0, 12, 4, 8, 11, 12};
  int longest_name = 0, longest_uid = Width(rows.front().cells[kName]);
  for (const Row& row : rows) {
    longest_name = std::max(longest_name, Width(row.cells[kName]));
    longest_uid = std::max(longest_uid, Width(row.cells[kUid]));
    for (size_t i = kUid; i < kColumnCount; ++i) {
      columns[i] = std::max(columns[i], 1 + Width(row.cells[i]));
    }
  }
  if (!with_device) columns[kDevice] = 0;
  int room = width - std::accumulate(columns.begin(), columns.end(), 0);
  for (const Column column : {kUid, kMemory, kTime}) {
    if (room < std::min(longest_name, kLongName)) room += std::exchange(columns[column], 0);
  }
  for (const Column column : {kDevice, kShare}) {
    if (room < std::min(longest_name, longest_uid)) room += std::exchange(columns[column], 0);
  }
  const int beside_bar = std::max(std::min(room / 2, 32), longest_name);
  columns[kName] = width < kBarFromWidth ? room : std::min(room, beside_bar);
  return {columns, room - columns[kName]};
}

Line TableLine(const Row& row, const Widths& widths, bool unicode) {
  const bool name_fits = Width(row.cells[kName]) <= widths.columns[kName];
  const bool heading = row.style == Style::kHeading;
  Line line = {
      {Pad(row.cells[name_fits || heading ? kName : kUid], widths.columns[kName]), row.style}};
  for (size_t i = kUid; i < kColumnCount; ++i) {
    if (widths.columns[i] == 0) continue;
    line.push_back({fmt::format("{:>{}}", row.cells[i], widths.columns[i]), row.style});
    if (i != kShare) continue;
    if (widths.bar > 2 && row.bar) {
      line.push_back({"  "});
      Append(line, Bar(*row.bar, widths.bar - 2,
                       row.style == Style::kDim ? Style::kDim : Style::kGraph, unicode));
    } else {
      line.push_back({Pad("", widths.bar), row.style});
    }
  }
  return line;
}

Row Headings(const View& view) {
  const auto heading = [&](const std::string& text, SortKey key) {
    if (key != view.order.key) return text;
    if (view.order.ascending()) return text + (view.unicode ? "▲" : "^");
    return text + (view.unicode ? "▼" : "v");
  };
  return {{heading("USER", SortKey::kName), heading("UID", SortKey::kUid), "DEV",
           heading("SHARE", SortKey::kShare), heading("TIME", SortKey::kTime),
           heading("MEMORY", SortKey::kMemory)},
          Style::kHeading};
}

// The longest form that fits.
Line TroubleLine(const std::string& trouble, int width) {
  const std::string text = Printable(trouble);
  for (const std::string& form :
       {text + "; these figures are stale", text, text.substr(0, text.find(':'))}) {
    if (Width(form) <= width) return {{form, Style::kWarning}};
  }
  return {{"STALE", Style::kWarning}};
}

// The keys, and on the right which users are shown. A narrow screen drops keys first, except `q`.
Line Footer(const View& view, int shown, int count) {
  std::string place =
      fmt::format("  {}-{}/{}", view.first_user + 1, view.first_user + shown, count);
  if (shown == count || shown == 0 || Width("q quit" + place) > view.width) place.clear();
  const int room = view.width - Width(place);
  Line line;
  for (const char* word : {"quit", "share", "time", "memory", "name", "uid", "reverse"}) {
    const Line key = {{fmt::format("{}{}", line.empty() ? "" : "  ", word[0]), Style::kBold},
                      {fmt::format(" {}", word), Style::kDim}};
    if (Width(line) + Width(key) > room) break;
    Append(line, key);
  }
  line.push_back({Pad("", room - Width(line)) + place});
  return line;
}

}  // namespace

Page LayOut(const Sample& sample, const Rows& rows, const std::string& trouble, View view,
            const std::function<std::string(int64_t uid)>& name) {
  Page page{.view = view};
  const int height = view.height.value_or(INT32_MAX), count = static_cast<int>(rows.size());
  const bool lost = !trouble.empty(), footer = view.height && height >= 6;
  if (lost) page.lines.push_back(TroubleLine(trouble, view.width));
  // The devices get half of the screen, and whatever the users leave.
  const int free = height - static_cast<int>(page.lines.size()) - footer;
  AddDevices(sample.devices, lost, std::max({height / 2, free - 1 - count, 1}), page);

  std::vector<Row> table = {Headings(view)};
  page.user_rows = std::clamp(height - static_cast<int>(page.lines.size()) - 1 - footer, 0, count);
  page.view.first_user = std::clamp(view.first_user, 0, count - page.user_rows);
  absl::flat_hash_map<uint32_t, bool> unwell;
  for (const DeviceUse& device : sample.devices) unwell[device.info.index()] = Unwell(device);
  for (int i = page.view.first_user; i < page.view.first_user + page.user_rows; ++i) {
    const UserUse& user = *rows[static_cast<size_t>(i)];
    const std::string known = name(user.uid), uid = std::to_string(user.uid);
    table.push_back(
        {{known.empty() ? uid : Printable(known), uid, std::to_string(user.device),
          Percent(user.share), FormatDurationNs(static_cast<double>(user.time_us) * 1e3),
          BinarySize(user.dram_bytes + user.l1_bytes)},
         lost || unwell[user.device] ? Style::kDim : Style::kPlain,
         user.share});
  }
  const Widths widths = FitColumns(table, sample.devices.size() > 1, view.width);
  for (const Row& row : table) page.lines.push_back(TableLine(row, widths, view.unicode));
  if (count == 0) page.lines.push_back({{"no users yet", Style::kDim}});
  if (view.height) page.lines.resize(static_cast<size_t>(std::max(height - footer, 0)));
  if (footer) page.lines.push_back(Footer(page.view, page.user_rows, count));
  for (Line& line : page.lines) Clip(line, view.width);
  return page;
}

}  // namespace accelstat::top
