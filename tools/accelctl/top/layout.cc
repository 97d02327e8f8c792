#include "tools/accelctl/top/layout.h"

#include <algorithm>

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

// `lost` is true while the daemon is: its last word on the health no longer holds.
Line Condition(const DeviceUse& device, bool lost) {
  const accel::v1::Health& health = device.info.health();
  Line line = {{fmt::format("accel{:<3}", device.info.index()), Style::kBold}};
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

Line Gauge(std::string_view label, double fraction, Style style, const std::string& figure,
           const View& view) {
  Line line = {{fmt::format("  {:<5}", label)}};
  Append(line, Bar(fraction, view.width / 8, style, view.unicode));
  line.push_back({" " + Fit(figure, 21)});
  return line;
}

Line PoolGauge(std::string_view label, PoolUse pool, const View& view) {
  return Gauge(label, Fullness(pool), Fullness(pool) < 0.9 ? Style::kGood : Style::kBad,
               BinarySize(pool.used_bytes) + " / " + BinarySize(pool.total_bytes), view);
}

void AddPanel(const DeviceUse& device, bool lost, int rows, Page& page) {
  const View& view = page.view;
  const Style style = lost || Unwell(device) ? Style::kDim : Style::kGraph;
  Line title = Condition(device, lost);
  const uint32_t clusters = device.info.clusters();
  title.push_back({"  " + Megahertz(device)});
  title.push_back({fmt::format("  {}, {} cluster{}", Printable(device.info.chip()), clusters,
                               clusters == 1 ? "" : "s"),
                   Style::kDim});
  page.lines.push_back(title);
  const std::array gauges = {
      Gauge("busy", device.busy.value_or(0), style, Percent(device.busy), view),
      PoolGauge("DRAM", device.dram, view), PoolGauge("L1", device.l1, view)};
  for (int row = 0; row < rows; ++row) {
    const char* label = row == 0 ? "100%" : row == rows - 1 ? "0%" : "";
    Line line = {{fmt::format("{:>4} {}", label, view.unicode ? "│" : "|"), Style::kDim}};
    const int width = view.width - Width(line) - Width(gauges[0]);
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
  line.push_back({Fit("", (view.width < kPanelWidth ? 0 : 18) - Width(line))});
  line.push_back(
      {fmt::format(" {:>6} {:>8}  DRAM {:>3.0f}%  L1 {:>3.0f}%  ", Percent(device.busy),
                   Megahertz(device), Fullness(device.dram) * 100, Fullness(device.l1) * 100)});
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
  last.push_back({fmt::format("devices {}-{} of {}; [ and ] scroll", view.first_device + 1,
                              view.first_device + shown, count),
                  Style::kDim});
  if (const auto unwell = std::count_if(devices.begin(), devices.end(), Unwell); unwell > 0) {
    last.push_back({fmt::format("  {} unwell", unwell), Style::kBad});
  }
}

// The cells of a row. A narrow screen loses the bar, the uid, the memory and the time, in turn.
struct Cells {
  std::string name, uid, device, share, time, memory;
};

Line TableLine(const Cells& cells, bool with_device, Share bar, Style style, const View& view) {
  std::string left, right;
  if (view.width >= 56) left += fmt::format(" {:>11}", cells.uid);
  if (with_device) left += fmt::format(" {:>3}", cells.device);
  left += fmt::format(" {:>7}", cells.share);
  if (view.width >= 32) right += fmt::format(" {:>10}", cells.time);
  if (view.width >= 44) right += fmt::format(" {:>11}", cells.memory);
  const int room = view.width - Width({{left}, {right}});
  const int name_width = view.width < 72 ? std::max(room, 4) : std::min(room / 2, 32);
  Line line = {{Fit(cells.name, name_width) + left, style}};
  if (const int rest = room - name_width; rest > 2 && bar) {
    line.push_back({"  "});
    Append(line, Bar(*bar, rest - 2, style == Style::kDim ? style : Style::kGraph, view.unicode));
  } else {
    line.push_back({Fit("", rest), style});
  }
  line.push_back({right, style});
  return line;
}

Cells Headings(const View& view) {
  const auto heading = [&](const std::string& text, SortKey key) {
    if (key != view.order.key) return text;
    if (view.order.ascending()) return text + (view.unicode ? "▲" : "^");
    return text + (view.unicode ? "▼" : "v");
  };
  return {heading("USER", SortKey::kName),
          heading("UID", SortKey::kUid),
          "DEV",
          heading("SHARE", SortKey::kShare),
          heading("TIME", SortKey::kTime),
          heading("MEMORY", SortKey::kMemory)};
}

Line Footer(const View& view, int shown, int count) {
  Line line;
  for (const char* word : {"quit", "share", "time", "memory", "name", "uid", "reverse"}) {
    Append(line,
           {{std::string(1, word[0]), Style::kBold}, {fmt::format(" {}  ", word), Style::kDim}});
  }
  if (shown == count || shown == 0) return line;
  const std::string place =
      fmt::format(" {}-{}/{}", view.first_user + 1, view.first_user + shown, count);
  const int room = std::max(view.width - Width({{place}}), 0);
  Clip(line, room);
  line.push_back({Fit("", room - Width(line)) + place});
  return line;
}

}  // namespace

Page LayOut(const Sample& sample, const Rows& rows, const std::string& trouble, View view,
            const std::function<std::string(int64_t uid)>& name) {
  Page page{.view = view};
  const int height = view.height.value_or(INT32_MAX), count = static_cast<int>(rows.size());
  const bool lost = !trouble.empty(), footer = view.height && height >= 6;
  if (lost) {
    page.lines.push_back({{Printable(trouble) + "; these figures are stale", Style::kWarning}});
  }
  // The devices get half of the screen, and whatever the users leave.
  const int free = height - static_cast<int>(page.lines.size()) - footer;
  AddDevices(sample.devices, lost, std::max({height / 2, free - 1 - count, 1}), page);

  const bool several = sample.devices.size() > 1;
  page.lines.push_back(TableLine(Headings(view), several, {}, Style::kHeading, view));
  page.user_rows = std::clamp(height - static_cast<int>(page.lines.size()) - footer, 0, count);
  page.view.first_user = std::clamp(view.first_user, 0, count - page.user_rows);
  absl::flat_hash_map<uint32_t, bool> unwell;
  for (const DeviceUse& device : sample.devices) unwell[device.info.index()] = Unwell(device);
  for (int i = page.view.first_user; i < page.view.first_user + page.user_rows; ++i) {
    const UserUse& user = *rows[static_cast<size_t>(i)];
    const std::string known = name(user.uid), uid = std::to_string(user.uid);
    const Cells cells{known.empty() ? uid : known,
                      uid,
                      std::to_string(user.device),
                      Percent(user.share),
                      FormatDurationNs(static_cast<double>(user.time_us) * 1e3),
                      BinarySize(user.dram_bytes + user.l1_bytes)};
    const Style style = lost || unwell[user.device] ? Style::kDim : Style::kPlain;
    page.lines.push_back(TableLine(cells, several, user.share, style, view));
  }
  if (count == 0) page.lines.push_back({{"no users yet", Style::kDim}});
  if (view.height) page.lines.resize(static_cast<size_t>(std::max(height - footer, 0)));
  if (footer) page.lines.push_back(Footer(page.view, page.user_rows, count));
  for (Line& line : page.lines) Clip(line, view.width);
  return page;
}

}  // namespace accelstat::top
