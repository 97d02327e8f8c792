#include "driver/ledger/hold_split.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "driver/report/counters.h"

namespace accelstat {
namespace {

using Stay = std::pair<uint64_t, uint64_t>;  // From and until, in microseconds of the report.

struct Holder {
  Account account;
  std::vector<Stay> stays;
  std::vector<std::pair<uint64_t, int64_t>> memory_steps;  // When, and by how many bytes.
  uint64_t busy_us = 0;
  bool stays_on = false;
  bool guessed = false;  // When it held.
};

// The holders in the order in which the report names them, so that rounding is repeatable.
class Holders {
 public:
  explicit Holders(const std::vector<Allocation>& allocations) {
    for (const Allocation& allocation : allocations)
      owners_[allocation.account.job] = &allocation.account;
  }

  // All processes of an allocated job hold as its owner, whatever their uids.
  Holder& Of(const Account& named) {
    const auto owner = named.is_private ? owners_.end() : owners_.find(named.job);
    const Account& account = owner == owners_.end() ? named : *owner->second;
    const auto [place, added] = places_.try_emplace(account, all.size());
    if (added) all.push_back({account});
    return all[place->second];
  }

  std::vector<Holder> all;

 private:
  absl::flat_hash_map<std::string, const Account*> owners_;
  absl::flat_hash_map<Account, size_t> places_;
};

// Returns their length.
uint64_t JoinStays(std::vector<Stay>& stays) {
  std::ranges::sort(stays);
  std::vector<Stay> joined;
  uint64_t length_us = 0;
  for (const auto& [from, until] : stays) {
    if (joined.empty() || from > joined.back().second) joined.emplace_back(from, from);
    length_us += Raise(joined.back().second, until);
  }
  stays = std::move(joined);
  return length_us;
}

// For each moment at which the number of holders changes, the share of one who has held all along.
std::vector<std::pair<uint64_t, double>> SharesSoFar(const std::vector<Holder>& holders) {
  std::vector<std::pair<uint64_t, double>> steps;
  for (const Holder& holder : holders) {
    for (const auto& [from, until] : holder.stays)
      steps.insert(steps.end(), {{from, 1}, {until, -1}});
  }
  std::ranges::sort(steps);
  double count = 0, share_us = 0;
  for (uint64_t last_us = 0; auto& [at_us, value] : steps) {
    if (count > 0) share_us += static_cast<double>(at_us - last_us) / count;
    last_us = at_us;
    count += std::exchange(value, share_us);
  }
  return steps;
}

struct MemoryHeld {
  uint64_t peak_bytes = 0, last_bytes = 0;
  double mib_s = 0;
};

MemoryHeld MemoryOf(Holder& holder, uint64_t span_us) {
  std::ranges::sort(holder.memory_steps);
  MemoryHeld held;
  uint64_t bytes = 0, last_us = 0;
  for (const auto& [at_us, step] : holder.memory_steps) {
    held.mib_s += static_cast<double>(bytes) / (1 << 20) *
                  static_cast<double>(std::min(at_us, span_us) - last_us) / 1e6;
    last_us = std::min(at_us, span_us);
    if (at_us > span_us) Raise(held.last_bytes, bytes);
    bytes += static_cast<uint64_t>(step);
    Raise(held.peak_bytes, bytes);
  }
  return held;
}

}  // namespace

void HoldSplit::Split(uint64_t span_ns, Interval dates, Report& report) {
  const uint64_t end_us = report.condition.simulated_ns / 1000;
  const uint64_t span_us = std::min(span_ns / 1000, kMostGrowthUs);
  const auto within = [&](uint64_t at_ns) {
    return span_us - std::min(span_us, end_us - std::min(end_us, at_ns / 1000));
  };
  const auto of_date = [&](int64_t unix_us) {
    if (unix_us <= dates.start_us || unix_us >= dates.end_us)
      return unix_us <= dates.start_us ? 0 : span_us;
    return Scaled(span_us, static_cast<uint64_t>(unix_us - dates.start_us),
                  static_cast<uint64_t>(dates.end_us - dates.start_us));
  };

  const auto date_of = [&](uint64_t at_us) {
    return dates.start_us +
           static_cast<int64_t>(
               Scaled(static_cast<uint64_t>(dates.end_us - dates.start_us), at_us, span_us));
  };

  Holders holders(allocations_);
  for (const auto& [account, amount] : report.usage) {
    if (amount.time_us > 0 && account.uid != kNobodyUid)
      holders.Of(account).busy_us += amount.time_us;
  }
  for (const Allocation& allocation : allocations_) {
    if (report.condition.absent) break;
    Holder& holder = holders.Of(allocation.account);
    holder.stays.emplace_back(of_date(allocation.from_us), of_date(allocation.until_us));
    holder.stays_on |= allocation.until_us > dates.end_us;
  }
  for (const Hold& hold : report.holds ? std::span(*report.holds) : std::span<Hold>()) {
    Holder& holder = holders.Of(hold.account);
    // At least a microsecond, so that a hold that was seen just once has a row with its memory.
    const uint64_t sure_us = std::min(std::max<uint64_t>(holder.busy_us, 1), span_us);
    const uint64_t from = hold.from_ns == 0 ? 0
                          : hold.from_ns    ? within(*hold.from_ns)
                                            : span_us - sure_us;
    const uint64_t until =
        std::max(from, hold.until_ns ? within(*hold.until_ns) : std::min(from + sure_us, span_us));
    const bool stays_on = hold.until_ns == kStillHeld;
    const auto bytes = static_cast<int64_t>(std::min(hold.memory_bytes, uint64_t{1} << 50));
    holder.stays.emplace_back(from, until);
    holder.memory_steps.insert(
        holder.memory_steps.end(),
        {{from, bytes}, {stays_on ? span_us + 1 : std::max(until, from + 1), -bytes}});
    holder.stays_on |= stays_on;
    holder.guessed |= !hold.from_ns || !hold.until_ns;
  }
  // Those that only their busy time tells of are taken to have held in turns.
  for (uint64_t turn_us = 0; Holder & holder : holders.all) {
    if (!holder.stays.empty()) continue;
    const uint64_t length_us = std::min(holder.busy_us, span_us);
    if (turn_us + length_us > span_us) turn_us = span_us - length_us;
    holder.stays = {{turn_us, turn_us + length_us}};
    holder.guessed = true;
    turn_us += length_us;
  }

  std::vector<uint64_t> held_us;
  held_us.reserve(holders.all.size());
  for (Holder& holder : holders.all) held_us.push_back(JoinStays(holder.stays));
  const auto shares = SharesSoFar(holders.all);
  const auto share_at = [&shares](uint64_t at_us) {
    return std::ranges::lower_bound(shares, std::pair(at_us, 0.0))->second;
  };
  const auto unbooked_before = std::exchange(unbooked_mib_s_, {});
  holding_.clear();
  double shared_us = 0;
  uint64_t booked_us = 0;
  for (size_t i = 0; Holder & holder : holders.all) {
    for (const auto& [from, until] : holder.stays) shared_us += share_at(until) - share_at(from);
    // Rounded as a running sum, so the shares add up to the time in which anyone held.
    const uint64_t share_us =
        Raise(booked_us, std::min({static_cast<uint64_t>(std::llround(shared_us)), span_us,
                                   booked_us + held_us[i]}));
    MemoryHeld memory = MemoryOf(holder, span_us);
    if (const auto rest = unbooked_before.find(holder.account); rest != unbooked_before.end())
      memory.mib_s += rest->second;
    const Amount amount{.held_us = held_us[i++],
                        .held_share_us = share_us,
                        .memory_mib_s = static_cast<uint64_t>(memory.mib_s + 1e-6),
                        .peak_memory_bytes = memory.peak_bytes};
    if (amount.held_us > 0) report.usage.push_back({holder.account, amount});
    std::erase_if(holder.stays, [](const Stay& stay) { return stay.first == stay.second; });
    if (!holder.guessed && !holder.stays.empty())
      report.stays[holder.account] = {date_of(holder.stays.front().first),
                                      date_of(holder.stays.back().second)};
    if (!holder.stays_on) continue;
    holding_[holder.account] = memory.last_bytes;
    unbooked_mib_s_[holder.account] = memory.mib_s - static_cast<double>(amount.memory_mib_s);
  }
  std::erase_if(allocations_, [&dates](const Allocation& allocation) {
    return allocation.until_us <= dates.end_us;
  });
}

}  // namespace accelstat
