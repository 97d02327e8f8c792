// The order and the names of the tables' rows.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "proto/base/status.h"
#include "tools/accelctl/table.h"
#include "tools/accelctl/top/rates.h"

namespace accelstat::top {

enum class SortKey : uint8_t { kShare, kTime, kMemory, kName, kUid };
// In the order of SortKey. Pressing a name's first letter sorts by it.
inline constexpr std::array<std::string_view, 5> kSortNames = {"share", "time", "memory", "name",
                                                               "uid"};
absl::StatusOr<SortKey> ParseSortKey(const std::string& text);

struct Order {
  SortKey key = SortKey::kShare;
  bool reversed = false;

  bool ascending() const { return (key == SortKey::kName || key == SortKey::kUid) != reversed; }
  bool operator==(const Order&) const = default;
};

using Rows = std::vector<const UserUse*>;

// Points into `sample`. Names are looked up only to sort by them.
Rows SortUsers(const Sample& sample, Order order, UserNames& names);
// A process's name is its command.
std::vector<const ProcessRow*> SortProcesses(const Sample& sample, Order order);

}  // namespace accelstat::top
