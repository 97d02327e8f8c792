#include "tools/accelctl/table.h"

#include <fmt/format.h>
#include <pwd.h>

#include <algorithm>
#include <limits>

#include "proto/base/text.h"

namespace accelstat {
namespace {

size_t Characters(std::string_view text) {
  return static_cast<size_t>(
      std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xC0) != 0x80; }));
}

}  // namespace

Table::Table(std::string_view alignment, std::vector<std::string> headings)
    : alignment_(alignment) {
  Add(std::move(headings));
}

void Table::Add(std::vector<std::string> cells) {
  cells.resize(alignment_.size());
  for (std::string& cell : cells) cell = Printable(cell);
  rows_.push_back(std::move(cells));
}

std::string Table::Text() const {
  std::vector<size_t> widths(alignment_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], Characters(row[i]));
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - Characters(row[i]), ' ');
      line += (alignment_[i] == 'l' ? row[i] + padding : padding + row[i]) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string UserName(int64_t uid) {
  if (uid == std::numeric_limits<int32_t>::min()) return "(others)";
  const passwd* user = getpwuid(static_cast<uid_t>(uid));
  return user != nullptr ? user->pw_name : "";
}

}  // namespace accelstat
