#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace accelstat {

// Columns for a terminal. Cells may hold users' text: it is made printable.
class Table {
 public:
  // `alignment` has an 'l' or an 'r' for each column.
  Table(std::string_view alignment, std::vector<std::string> headings);

  // For rows whose cells come with their headings. The first `texts` columns are aligned left.
  using Cells = std::vector<std::pair<std::string, std::string>>;
  static Table Of(const Cells& cells, size_t texts);
  void AddValues(Cells cells);

  void Add(std::vector<std::string> cells);
  void HideEmpty();
  // Leaves out the columns with these headings.
  void Hide(std::initializer_list<std::string_view> headings);
  bool empty() const { return rows_.size() == 1; }
  std::string Text() const;

 private:
  std::string alignment_;  // A hidden column has a '-'.
  std::vector<std::vector<std::string>> rows_;
};

// A quoted cell that a spreadsheet will not run as a formula.
std::string CsvText(std::string_view text);

// The user's name, or nothing if the uid has none.
std::string UserName(int64_t uid);

// Caches users' names, since the user database may be across a network.
class UserNames {
 public:
  // Empty if the uid has none.
  const std::string& Of(int64_t uid);
  // Forgets all once there are far more than `needed`, as when uids come and go for weeks.
  void Trim(size_t needed);

 private:
  std::unordered_map<int64_t, std::string> names_;
};

}  // namespace accelstat
