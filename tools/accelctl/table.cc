#include "tools/accelctl/table.h"

#include <pwd.h>

#include <algorithm>
#include <limits>

#include "proto/base/text.h"
#include "proto/base/time.h"

namespace accelstat {
namespace {

// A longer cell sticks out, and does not widen every row. A container's job has 74.
constexpr size_t kWidestColumn = 80;

size_t Characters(std::string_view text) {
  return static_cast<size_t>(
      std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xC0) != 0x80; }));
}

// Looks up users' names. One look-up can scan a file or call a service, which is too slow for tens
// of thousands, so after a few it reads the list of all users. A directory service may leave its
// users off that list, so single look-ups go on for as long as they find names.
class UserDatabase {
 public:
  std::string NameOf(uid_t uid) {
    if (++questions_ == kFewQuestions) ReadList();
    if (const auto found = listed_.find(uid); found != listed_.end()) return found->second;
    if (misses_ > kFewQuestions + hits_) return "";
    const passwd* user = getpwuid(uid);
    ++(user != nullptr ? hits_ : misses_);
    return user != nullptr ? user->pw_name : "";
  }
  bool outdated() const { return Clock::now() - made_at_ > std::chrono::minutes(1); }

 private:
  static constexpr size_t kFewQuestions = 256;

  void ReadList() {
    setpwent();
    while (const passwd* user = getpwent()) listed_.try_emplace(user->pw_uid, user->pw_name);
    endpwent();
  }

  Clock::time_point made_at_ = Clock::now();
  std::unordered_map<uid_t, std::string> listed_;
  size_t questions_ = 0, hits_ = 0, misses_ = 0;
};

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

Table Table::Of(const Cells& cells, size_t texts) {
  std::vector<std::string> headings;
  for (const auto& [heading, value] : cells) headings.push_back(heading);
  return {std::string(texts, 'l') + std::string(cells.size() - texts, 'r'), std::move(headings)};
}

void Table::AddValues(Cells cells) {
  std::vector<std::string> values;
  for (auto& [heading, value] : cells) values.push_back(std::move(value));
  Add(std::move(values));
}

void Table::HideEmpty() {
  for (size_t column = 0; column < alignment_.size(); ++column) {
    const auto is_empty = [column](const auto& row) { return row[column].empty(); };
    if (std::all_of(rows_.begin() + 1, rows_.end(), is_empty)) alignment_[column] = '-';
  }
}

void Table::Hide(std::initializer_list<std::string_view> headings) {
  for (size_t i = 0; i < alignment_.size(); ++i) {
    if (std::ranges::count(headings, rows_[0][i]) > 0) alignment_[i] = '-';
  }
}

std::string Table::Text() const {
  std::vector<size_t> widths(alignment_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) {
      if (Characters(row[i]) <= kWidestColumn) widths[i] = std::max(widths[i], Characters(row[i]));
    }
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      if (alignment_[i] == '-') continue;
      const std::string padding(widths[i] - std::min(widths[i], Characters(row[i])), ' ');
      line += (alignment_[i] == 'l' ? row[i] + padding : padding + row[i]) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string CsvText(std::string_view text) {
  const std::string printable = Printable(text);
  const bool formula = Trim(printable).find_first_of("=+-@") == 0;
  std::string cell = formula ? "\"'" : "\"";
  for (const char c : printable) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::string UserName(int64_t uid) {
  if (uid == std::numeric_limits<int32_t>::min()) return "(others)";
  static UserDatabase users;
  if (users.outdated()) users = {};
  return users.NameOf(static_cast<uid_t>(uid));
}

const std::string& UserNames::Of(int64_t uid) {
  const auto [found, added] = names_.try_emplace(uid);
  if (added) found->second = UserName(uid);
  return found->second;
}

void UserNames::Trim(size_t needed) {
  if (names_.size() > 2 * needed + 1024) names_.clear();
}

}  // namespace accelstat
