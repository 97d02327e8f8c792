#include "tools/accelctl/top/users.h"

#include <algorithm>
#include <tuple>

#include "proto/base/text.h"
#include "proto/base/uid.h"

namespace accelstat::top {

absl::StatusOr<SortKey> ParseSortKey(const std::string& text) {
  const auto* const found = std::find(kSortNames.begin(), kSortNames.end(), Lower(text));
  if (found != kSortNames.end()) return static_cast<SortKey>(found - kSortNames.begin());
  return Invalid("cannot sort by {}; {}", Quote(text),
                 Suggest(text, {kSortNames.begin(), kSortNames.end()}));
}

Rows SortUsers(const Sample& sample, Order order, UserNames& names) {
  names.Trim(sample.users.size());
  Rows rows;
  rows.reserve(sample.users.size());
  for (const UserUse& user : sample.users) rows.push_back(&user);
  const auto first = [&](const UserUse* a, const UserUse* b) {
    switch (order.key) {
      case SortKey::kShare:
        if (a->share != b->share) return a->share > b->share;
        if (a->share.value_or(0) == 0 && a->dram_bytes != b->dram_bytes)
          return a->dram_bytes > b->dram_bytes;
        [[fallthrough]];
      case SortKey::kTime:
        if (a->time_us != b->time_us) return a->time_us > b->time_us;
        break;
      case SortKey::kMemory:
        if (const uint64_t x = a->dram_bytes + a->l1_bytes, y = b->dram_bytes + b->l1_bytes; x != y)
          return x > y;
        break;
      case SortKey::kName:
        if (const std::string& x = names.Of(a->uid), &y = names.Of(b->uid); x != y)
          return x.empty() || y.empty() ? y.empty() : x < y;
        break;
      case SortKey::kUid:
        break;
    }
    return std::tie(a->uid, a->device) < std::tie(b->uid, b->device);
  };
  std::sort(rows.begin(), rows.end(), first);
  if (order.reversed) std::reverse(rows.begin(), rows.end());
  return rows;
}

std::vector<const ProcessRow*> SortProcesses(const Sample& sample, Order order) {
  std::vector<const ProcessRow*> rows;
  rows.reserve(sample.processes.size());
  for (const ProcessRow& process : sample.processes) rows.push_back(&process);
  // The largest figure comes first, hence the signs.
  const auto rank = [key = order.key](const ProcessRow* row) {
    const accel::v1::ProcessUsage& info = row->info;
    const bool by_time = key == SortKey::kShare || key == SortKey::kTime;
    const uint64_t amount = by_time                   ? info.time_us()
                            : key == SortKey::kMemory ? info.memory_bytes()
                                                      : 0;
    return std::tuple(key == SortKey::kShare ? -row->share.value_or(-1) : 0,
                      // Those who only hold the device go by what they keep from others.
                      key == SortKey::kShare && row->share.value_or(0) == 0
                          ? -static_cast<double>(info.memory_bytes())
                          : 0,
                      -static_cast<double>(amount),
                      key == SortKey::kName ? std::string_view(info.command()) : "",
                      ShownUid(info.uid()), info.pid(), row->device);
  };
  std::ranges::sort(rows, {}, rank);
  if (order.reversed) std::reverse(rows.begin(), rows.end());
  return rows;
}

}  // namespace accelstat::top
