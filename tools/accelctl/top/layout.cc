#include "tools/accelctl/top/layout.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "driver/report/account.h"
#include "proto/base/text.h"
#include "proto/base/time.h"
#include "proto/base/uid.h"
#include "tools/accelctl/memory/memory_text.h"
#include "tools/accelctl/snapshot_text.h"
#include "tools/accelctl/top/device_panels.h"

namespace accelstat::top {
namespace {

struct ProcessColumn {
  const char* heading;
  bool left;
  int least_width;  // So that it does not move as its figures change.
  int dropped_at;   // A narrow screen drops the columns from 1 up. 0 stays.
};
constexpr ProcessColumn kProcessColumns[] = {
    {"PID", false, 7, 0},  {"USER", true, 0, 2},    {"DEV", false, 0, 4},    {"SHARE", false, 6, 0},
    {"TIME", false, 9, 1}, {"MEMORY", false, 9, 3}, {"COMMAND", true, 0, 0}, {"JOB", true, 0, 0}};
constexpr size_t kProcessColumnCount = std::size(kProcessColumns), kDeviceColumn = 2;
using ProcessCells = std::array<std::string, kProcessColumnCount>;

std::string BriefDuration(uint64_t seconds) {
  if (seconds < 120) return fmt::format("{}s", seconds);
  if (seconds < 7200) return fmt::format("{}m", seconds / 60);
  return seconds < 172'800 ? fmt::format("{}h", seconds / 3600)
                           : fmt::format("{}d", seconds / 86'400);
}

// A container goes by the start of its id, as in `docker ps`.
std::string ShortJob(const std::string& job) {
  constexpr size_t kContainerBytes = std::string_view("container:").size() + 12;
  return job.empty() ? "-" : job.starts_with("container:") ? job.substr(0, kContainerBytes) : job;
}

ProcessCells CellsOf(const ProcessRow& row, const NameOfUid& name) {
  constexpr uint64_t kIdleAfterNs = 5'000'000'000;
  const accel::v1::ProcessUsage& info = row.info;
  const std::string user = name(ShownUid(info.uid()));
  return {std::to_string(info.pid()),
          user.empty() ? std::to_string(ShownUid(info.uid())) : Printable(user),
          std::to_string(row.device),
          info.idle_ns() >= kIdleAfterNs ? "idle " + BriefDuration(info.idle_ns() / 1'000'000'000)
                                         : Percent(row.share, row.estimated),
          info.has_time_us() ? FormatDurationNs(static_cast<double>(info.time_us()) * 1e3) : "-",
          info.has_memory_bytes() ? BinarySize(info.memory_bytes()) : "-",
          info.command().empty() ? "-" : Printable(info.command()),
          Printable(ShortJob(info.job()))};
}

// Each with the blanks after it. A column that is left out has 0.
std::array<int, kProcessColumnCount> FitProcessColumns(const std::vector<ProcessCells>& table,
                                                       bool with_device, int width) {
  constexpr int kUsualJobWidth = 22;
  std::array<int, kProcessColumnCount> widths{};
  for (size_t i = 0; i < kProcessColumnCount; ++i) {
    for (const ProcessCells& cells : table) {
      widths[i] = std::max({widths[i], kProcessColumns[i].least_width + 2, Width(cells[i]) + 2});
    }
  }
  if (!with_device) widths[kDeviceColumn] = 0;
  const int job_width = std::min(widths.back() - 2, kUsualJobWidth);
  const auto room = [&] { return width - std::accumulate(widths.begin(), widths.end() - 1, 0); };
  for (int turn = 1; room() < job_width; ++turn) {
    const auto* column = std::ranges::find(kProcessColumns, turn, &ProcessColumn::dropped_at);
    if (column == std::end(kProcessColumns)) break;
    widths[static_cast<size_t>(column - kProcessColumns)] = 0;
  }
  widths.back() = std::max(room(), 0);
  return widths;
}

// The headings, and a line for each process.
std::vector<Line> ProcessLines(std::span<const ProcessRow* const> rows, bool with_device, int width,
                               Style style, const NameOfUid& name) {
  std::vector<ProcessCells> table(1);
  std::ranges::transform(kProcessColumns, table[0].begin(), &ProcessColumn::heading);
  for (const ProcessRow* row : rows) table.push_back(CellsOf(*row, name));
  const auto widths = FitProcessColumns(table, with_device, width);
  std::vector<Line> lines;
  for (ProcessCells& cells : table) {
    const Style look = lines.empty() ? Style::kHeading : style;
    Line& line = lines.emplace_back();
    // Units and pods have names of any length, and their start says the most.
    if (widths.back() > 8 && Width(cells.back()) > widths.back()) {
      cells.back() = PrintableWithin(cells.back(), static_cast<size_t>(widths.back() - 3)) + "...";
    }
    for (size_t i = 0; i < kProcessColumnCount; ++i) {
      if (widths[i] == 0) continue;
      const int indent = kProcessColumns[i].left ? 0 : widths[i] - 2 - Width(cells[i]);
      line.push_back({Pad(Pad("", indent) + cells[i], widths[i]), look});
    }
  }
  return lines;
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

// The keys, and on the right which rows are shown. A narrow screen drops keys first, except `q`.
Line Footer(const View& view, int shown, int count, bool offer_processes) {
  std::string place =
      fmt::format("  {}-{}/{}", view.first_user + 1, view.first_user + shown, count);
  if (shown == count || shown == 0 || Width("q quit" + place) > view.width) place.clear();
  const int room = view.width - Width(place);
  Line line;
  for (const std::string_view word :
       {"quit", "processes", "share", "time", "memory", "name", "uid", "reverse"}) {
    if (word == "processes" && !offer_processes) continue;
    const Line key = {{fmt::format("{}{}", line.empty() ? "" : "  ", word[0]), Style::kBold},
                      {fmt::format(" {}", word), Style::kDim}};
    if (Width(line) + Width(key) > room) break;
    Append(line, key);
  }
  line.push_back({Pad("", room - Width(line)) + place});
  return line;
}

// Decides which of `count` rows the table that scrolls shows, under its headings.
void Scroll(int count, int room, Page& page) {
  page.user_rows = std::clamp(room - 1, 0, count);
  page.view.first_user = std::clamp(page.view.first_user, 0, count - page.user_rows);
}

void AddUsers(const Sample& sample, const Rows& rows, bool lost, int room, const NameOfUid& name,
              Page& page) {
  std::vector<Row> table = {Headings(page.view)};
  Scroll(static_cast<int>(rows.size()), room, page);
  absl::flat_hash_map<uint32_t, bool> unwell;
  for (const DeviceUse& device : sample.devices) unwell[device.info.index()] = Unwell(device);
  for (int i = page.view.first_user; i < page.view.first_user + page.user_rows; ++i) {
    const UserUse& user = *rows[static_cast<size_t>(i)];
    const std::string known =
        user.real && user.uid == kNobodyUid ? std::string(kUnattributedJob) : name(user.uid);
    const std::string uid = std::to_string(user.uid);
    table.push_back(
        {{known.empty() ? uid : Printable(known), uid, std::to_string(user.device),
          Percent(user.share, user.estimated),
          user.time_known ? FormatDurationNs(static_cast<double>(user.time_us) * 1e3) : "-",
          user.memory_known ? BinarySize(user.dram_bytes + user.l1_bytes) : "-"},
         lost || unwell[user.device] ? Style::kDim : Style::kPlain,
         user.share});
  }
  const Widths widths = FitColumns(table, sample.devices.size() > 1, page.view.width);
  for (const Row& row : table) page.lines.push_back(TableLine(row, widths, page.view.unicode));
  if (rows.empty()) page.lines.push_back({{"no users yet", Style::kDim}});
}

void AddProcesses(const Sample& sample, bool lost, int first, int count, const NameOfUid& name,
                  Page& page) {
  const std::vector<const ProcessRow*> all = SortProcesses(sample, page.view.order);
  const auto shown = std::span(all).subspan(static_cast<size_t>(first), static_cast<size_t>(count));
  std::ranges::move(ProcessLines(shown, sample.devices.size() > 1, page.view.width,
                                 lost ? Style::kDim : Style::kPlain, name),
                    std::back_inserter(page.lines));
  if (all.empty())
    page.lines.push_back({{"no process that you may see has a device open", Style::kDim}});
}

}  // namespace

Page LayOut(const Sample& sample, const Rows& rows, const std::string& trouble, View view,
            const NameOfUid& name) {
  Page page{.view = view};
  const int height = view.height.value_or(INT32_MAX);
  const int users = static_cast<int>(rows.size()),
            processes = static_cast<int>(sample.processes.size());
  const bool lost = !trouble.empty(), footer = view.height && height >= 6;
  const auto room = [&] { return height - static_cast<int>(page.lines.size()) - footer; };
  if (lost) page.lines.push_back(TroubleLine(trouble, view.width));
  const int user_lines = view.only_processes ? 0 : 1 + users;
  const int process_lines = processes > 0 || view.only_processes ? 2 + processes : 0;
  // The devices get half of the screen, and whatever the tables leave.
  AddDevices(sample.devices, lost, std::max({height / 2, room() - user_lines - process_lines, 1}),
             page);

  if (view.only_processes) {
    Scroll(processes, room(), page);
    AddProcesses(sample, lost, page.view.first_user, page.user_rows, name, page);
  } else {
    // The processes get half of the rest, and whatever the users leave, if that shows at least one.
    const int for_processes =
        std::min(process_lines, std::max(room() / 2, room() - std::max(user_lines, 2)));
    AddUsers(sample, rows, lost, room() - (for_processes > 2 ? for_processes : 0), name, page);
    if (for_processes > 2) {
      page.lines.emplace_back();
      AddProcesses(sample, lost, 0, for_processes - 2, name, page);
    }
  }
  if (view.height) page.lines.resize(static_cast<size_t>(std::max(height - footer, 0)));
  if (footer) {
    page.lines.push_back(Footer(page.view, page.user_rows, view.only_processes ? processes : users,
                                process_lines > 0));
  }
  for (Line& line : page.lines) Clip(line, view.width);
  return page;
}

}  // namespace accelstat::top
