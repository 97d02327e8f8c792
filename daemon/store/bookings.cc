#include "daemon/store/bookings.h"

#include "driver/report/counters.h"

namespace accelstat {
namespace {

// A clock that was set far ahead must not make a row for each quarter that it skipped.
constexpr int64_t kLongestSpreadUs = 400 * kDaySeconds * kUsPerSecond;

// The part of `amount` that falls in the first `part_us` of `whole_us`.
Amount PartOf(const Amount& amount, int64_t part_us, int64_t whole_us) {
  if (part_us >= whole_us) return amount;
  Amount part = amount;
  for (const auto figure : Amount::kSummed) {
    part.*figure =
        Scaled(amount.*figure, static_cast<uint64_t>(part_us), static_cast<uint64_t>(whole_us));
  }
  return part;
}

// Busy time stays within what the report covers, which with a simulated date is one moment.
Interval IntervalOf(const Account& account, const Amount& amount, const Report& report) {
  const auto stay = report.stays.find(account);
  if (stay == report.stays.end()) return report.covers;
  if (amount.held_us > 0 || report.steady.contains(account)) return stay->second;
  const Interval both{std::max(stay->second.start_us, report.covers.start_us),
                      std::min(stay->second.end_us, report.covers.end_us)};
  return both.start_us < both.end_us ? both : report.covers;
}

}  // namespace

Sum& Sum::operator+=(const Sum& part) {
  amount += part.amount;
  time_basis = std::max(time_basis, part.time_basis);
  metered |= part.metered;
  unmetered |= part.unmetered;
  unheld_time_us += part.unheld_time_us;
  first_unix_s = std::min(first_unix_s, part.first_unix_s);
  last_unix_s = std::max(last_unix_s, part.last_unix_s);
  return *this;
}

bool JobRoom::Admits(const Account& account, int64_t unix_s) {
  // Our own names, such as "(idle)", are few.
  if (account.job.empty() || account.job[0] == '(') return true;
  const int64_t quarter = PeriodStart(unix_s, kQuarterSeconds);
  if (PeriodStart(quarter, kDaySeconds) != PeriodStart(quarter_, kDaySeconds)) spent_.clear();
  if (std::exchange(quarter_, quarter) != quarter) admitted_.clear();
  if (admitted_.contains(account)) return true;
  size_t& spent = spent_[account.uid];
  if (spent >= kDailyShare) return false;
  spent += 1 + account.job.size() / 32;
  admitted_.insert(account);
  return true;
}

void Bookings::Add(uint32_t slot, const Report& report, JobRoom& room) {
  if (report.gap) {
    const auto [start_us, end_us] = report.gap->time;
    gaps.push_back({slot, start_us / kUsPerSecond, end_us / kUsPerSecond + 1, report.gap->cause});
  }
  const int64_t end_s = report.covers.end_us / kUsPerSecond;
  // The older part of a long interval goes straight into quarters, as it soon would anyway.
  const auto ahead_s =
      static_cast<int64_t>(report.step ? report.step->ahead_ns / 1'000'000'000 : 0);
  const int64_t minutes_from_s = PeriodStart(end_s + ahead_s - kDaySeconds, kQuarterSeconds);
  const Bases& bases = report.condition.bases;
  const bool metered = bases.energy != Basis::kUnknown;

  for (const auto& [account, amount] : report.usage) {
    const Interval when = IntervalOf(account, amount, report);
    const int64_t end_us = when.end_us,
                  start_us = std::max(when.start_us, end_us - kLongestSpreadUs);
    UsageKey key{.slot = slot, .account = account};
    if (!room.Admits(account, end_s)) key.account = {account.uid, std::string(kOtherJobs)};
    Amount booked;
    for (int64_t at_s = start_us / kUsPerSecond; booked != amount;) {
      key.seconds = at_s < minutes_from_s ? kQuarterSeconds : kMinuteSeconds;
      key.start_unix_s = PeriodStart(at_s, key.seconds);
      at_s = key.start_unix_s + key.seconds;
      const Amount so_far = PartOf(amount, at_s * kUsPerSecond - start_us, end_us - start_us);
      Amount part = so_far;
      for (const auto figure : Amount::kSummed) part.*figure -= booked.*figure;
      booked = so_far;
      if (part == Amount{.peak_memory_bytes = part.peak_memory_bytes}) continue;
      // Time held says nothing about energy: only busy time can lack a meter.
      usage[key] += {part,
                     bases.time,
                     metered,
                     !metered && part.time_us > 0,
                     report.tells_held ? 0 : part.time_us,
                     std::max(key.start_unix_s, start_us / kUsPerSecond),
                     std::min(at_s, (end_us + kUsPerSecond - 1) / kUsPerSecond)};
    }
  }
}

}  // namespace accelstat
