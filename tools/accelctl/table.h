#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace accelstat {

// Columns for a terminal. Cells may hold users' text: it is made printable.
class Table {
 public:
  // `alignment` has an 'l' or an 'r' for each column.
  Table(std::string_view alignment, std::vector<std::string> headings);

  void Add(std::vector<std::string> cells);
  std::string Text() const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

// The user's name, or nothing if the uid has none.
std::string UserName(int64_t uid);

}  // namespace accelstat
