#include "tools/accelctl/top/process_table.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "proto/base/text.h"
#include "proto/base/time.h"
#include "proto/base/uid.h"
#include "tools/accelctl/memory/memory_text.h"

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

// A container goes by the start of its id, as in `docker ps`.
std::string ShortJob(const std::string& job) {
  constexpr size_t kContainerBytes = std::string_view("container:").size() + 12;
  return job.empty() ? "-" : job.starts_with("container:") ? job.substr(0, kContainerBytes) : job;
}

ProcessCells CellsOf(const ProcessRow& row, const NameOfUid& name) {
  const accel::v1::ProcessUsage& info = row.info;
  const std::string user = name(ShownUid(info.uid()));
  return {std::to_string(info.pid()),
          user.empty() ? std::to_string(ShownUid(info.uid())) : Printable(user),
          std::to_string(row.device),
          Percent(row.share, row.estimated),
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

}  // namespace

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

}  // namespace accelstat::top
