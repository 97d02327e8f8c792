#include "daemon/store/bookings.h"

#include "driver/report/counters.h"

namespace accelstat {
namespace {

// A clock that was set far ahead must not make a row for each quarter that it skipped.
constexpr int64_t kLongestSpreadUs = 400 * kDaySeconds * kUsPerSecond;

// The part of `amount` that falls in the first `part_us` of `whole_us`.
Amount PartOf(const Amount& amount, int64_t part_us, int64_t whole_us) {
  if (part_us >= whole_us) return amount;
  const auto scale = [=](uint64_t value) {
    return Scaled(value, static_cast<uint64_t>(part_us), static_cast<uint64_t>(whole_us));
  };
  return {scale(amount.time_us), scale(amount.energy_uj)};
}

}  // namespace

Sum& Sum::operator+=(const Sum& part) {
  amount += part.amount;
  time_basis = std::max(time_basis, part.time_basis);
  metered |= part.metered;
  unmetered |= part.unmetered;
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
  const int64_t end_us = report.covers.end_us, end_s = end_us / kUsPerSecond;
  const int64_t start_us = std::max(report.covers.start_us, end_us - kLongestSpreadUs);
  // The older part of a long interval goes straight into quarters, as it soon would anyway.
  const int64_t minutes_from_s = PeriodStart(end_s - kDaySeconds, kQuarterSeconds);
  const Bases& bases = report.condition.bases;
  const bool metered = bases.energy != Basis::kUnknown;

  for (const auto& [account, amount] : report.usage) {
    UsageKey key{.slot = slot, .account = account};
    if (!room.Admits(account, end_s)) key.account = {account.uid, std::string(kOtherJobs)};
    Amount booked;
    for (int64_t at_s = start_us / kUsPerSecond; booked != amount;) {
      key.seconds = at_s < minutes_from_s ? kQuarterSeconds : kMinuteSeconds;
      key.start_unix_s = PeriodStart(at_s, key.seconds);
      at_s = key.start_unix_s + key.seconds;
      const Amount so_far = PartOf(amount, at_s * kUsPerSecond - start_us, end_us - start_us);
      const Amount part{so_far.time_us - booked.time_us, so_far.energy_uj - booked.energy_uj};
      if (part != Amount()) usage[key] += {part, bases.time, metered, !metered};
      booked = so_far;
    }
  }
}

}  // namespace accelstat
