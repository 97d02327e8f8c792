#include "tools/accelctl/top/line.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cwchar>

#include "proto/base/text.h"

namespace accelstat::top {
namespace {

// Returns as much of `text` as fits in `room` cells, and subtracts its width from `room`.
std::string TakeCells(std::string_view text, int& room) {
  std::string taken;
  while (!text.empty()) {
    std::mbstate_t state{};
    wchar_t wide = 0;
    const size_t bytes = std::mbrtowc(&wide, text.data(), text.size(), &state);
    const int cells = bytes > 0 && bytes <= text.size() ? wcwidth(wide) : -1;
    if (std::abs(cells) > room) break;
    room -= std::abs(cells);
    taken += cells < 0 ? "?" : text.substr(0, bytes);
    text.remove_prefix(cells < 0 ? 1 : bytes);
  }
  return taken;
}

// Any fraction above 0 gives at least one step.
int Steps(double fraction, int steps) {
  if (fraction <= 0) return 0;
  return std::min(steps, std::max(1, static_cast<int>(std::lround(fraction * steps))));
}

}  // namespace

std::string Pad(std::string_view text, int width) {
  std::string padded = Printable(text);
  return padded.append(static_cast<size_t>(std::max(width - Width(padded), 0)), ' ');
}

int Width(std::string_view text) {
  int room = INT32_MAX;
  TakeCells(text, room);
  return INT32_MAX - room;
}

int Width(const Line& line) {
  int width = 0;
  for (const Span& span : line) width += Width(span.text);
  return width;
}

void Clip(Line& line, int width) {
  for (size_t i = 0; i < line.size(); ++i) {
    const std::string_view text = line[i].text;
    if (Width(text.substr(0, text.find_last_not_of(' ') + 1)) > width) return line.resize(i);
    line[i].text = TakeCells(text, width);
  }
}

void Append(Line& line, const Line& more) { line.insert(line.end(), more.begin(), more.end()); }

std::string Percent(Share share, bool estimated) {
  return share ? fmt::format("{}{:.1f}%", estimated ? "~" : "", *share * 100) : "-";
}

Line Bar(double fraction, int width, Style style, bool unicode) {
  Line bar = {{"", style}, {"", Style::kDim}};
  const int filled = Steps(fraction, width);
  for (int i = 0; i < filled; ++i) bar[0].text += unicode ? "■" : "#";
  for (int i = filled; i < width; ++i) bar[1].text += unicode ? "·" : ".";
  return bar;
}

std::string GraphRow(const std::deque<Share>& history, int width, int row, int rows, bool unicode) {
  static constexpr const char* kEighths[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  static constexpr const char* kAscii[] = {" ", ".", ".", ".", ":", ":", ":", "#", "#"};
  std::string text;
  for (int age = width; age > 0; --age) {
    const auto back = static_cast<size_t>(age);
    const Share value = back <= history.size() ? history[history.size() - back] : Share();
    const int level = std::clamp(Steps(value.value_or(0), 8 * rows) - 8 * (rows - 1 - row), 0, 8);
    // Draw 0 as a baseline, to tell an idle device from a gap.
    text += value == 0.0 && row == rows - 1 ? "_" : (unicode ? kEighths : kAscii)[level];
  }
  return text;
}

}  // namespace accelstat::top
