#include "daemon/store/history.h"

#include <algorithm>

#include "driver/report/shares.h"

namespace accelstat {
namespace {

// Two days of minutes. Quarters for 400 days and the rest of the month in which those begin. Then
// 92 days of hours. Each has a longer period's worth besides, which may be partly rolled up.
// Periods with usage are counted, and the clock is not asked: one jump would make them all old.
constexpr size_t kKeptPeriods[] = {2 * 1440 + 60, 432 * 96, 92 * 24 + 24};
constexpr size_t kRoomOfTier[] = {1, 4, 1, 1};
constexpr size_t kDays = kPeriodSeconds.size() - 1;

size_t WeightOf(std::span<const UsageRow> rows) {
  size_t weight = 0;
  for (const UsageRow& row : rows) weight += row.weight();
  return weight;
}

// Sorts them, and adds up those of one account.
void SumByAccount(std::vector<UsageRow>& rows) {
  std::sort(rows.begin(), rows.end(), ByAccount);
  size_t last = 0;
  for (size_t i = 1; i < rows.size(); ++i) {
    if (!ByAccount(rows[last], rows[i])) {
      rows[last].Add(rows[i]);
    } else if (++last != i) {
      rows[last] = std::move(rows[i]);
    }
  }
  rows.resize(last + 1);
  rows.shrink_to_fit();
}

// Changes the quarter with the least time, and at least two, among the rows that `may_fold`
// accepts.
template <typename MayFold, typename Fold>
void FoldLightest(std::vector<UsageRow>& rows, const MayFold& may_fold, const Fold& fold) {
  const auto end = std::partition(rows.begin(), rows.end(), may_fold);
  const auto cut = std::min(end, rows.begin() + (end - rows.begin()) / 4 + 2);
  std::nth_element(rows.begin(), cut, end, [](const UsageRow& a, const UsageRow& b) {
    return a.amount.time_us < b.amount.time_us;
  });
  std::for_each(rows.begin(), cut, fold);
  SumByAccount(rows);
}

}  // namespace

bool HasPeriod(const Buckets& buckets, int64_t seconds, int64_t start) {
  const auto found = buckets.lower_bound({seconds, start, 0});
  return found != buckets.end() && found->first.seconds == seconds && found->first.start == start;
}

Ledger LedgerOfHistory(const Buckets& buckets, uint32_t slot, const Chip& chip) {
  Ledger ledger(chip);
  for (const auto& [key, bucket] : buckets) {
    if (key.slot != slot) continue;
    Report report;
    for (const UsageRow& row : *bucket) {
      if (row.amount.time_us > 0) {
        report.charges.push_back({row.uid, chip.frequencies_khz[0], row.amount.time_us});
      }
      report.shares.push_back({{row.uid, std::string(row.job.text())}, row.amount});
    }
    ledger.Add(report);
  }
  return ledger;
}

History::History(size_t max_rows, const Buckets& saved, size_t max_recent)
    : max_rows_(max_rows), max_recent_(max_recent) {
  for (const auto& [key, bucket] : saved) {
    if (!HasPeriod(buckets_, key.seconds, key.start)) ++TierOf(key.seconds).periods;
    TierOf(key.seconds).rows += WeightOf(*bucket);
    buckets_.emplace_hint(buckets_.end(), key, bucket);
  }
}

History::Tier& History::TierOf(int64_t seconds) {
  const auto* const period = std::find(kPeriodSeconds.begin(), kPeriodSeconds.end(), seconds);
  return tiers_.at(static_cast<size_t>(period - kPeriodSeconds.begin()));
}

void History::Add(uint32_t slot, int64_t unix_s, const Report& report) {
  const int64_t minute = PeriodStart(unix_s, kPeriodSeconds[0]);
  const Provenance provenance = Provenance::Of(report.condition.bases);
  ForEachShare(report, [&](int32_t uid, std::string_view job, const Amount& amount) {
    if (minute != minute_ || recent_.size() >= max_recent_) Flush();
    minute_ = minute;
    const UsageRow row{uid, provenance, names_.Of(job), amount};
    const auto [sum, added] = recent_.try_emplace({slot, uid, row.job.text().data()}, row);
    if (!added) sum->second.Add(row);
  });
}

void History::AddBuckets(uint32_t slot, const Buckets& buckets) {
  Flush();
  for (const auto& [key, bucket] : buckets) {
    Merge({key.seconds, key.start, slot}, *bucket);
    minute_ = std::max(minute_, key.start);
  }
  Shrink();
}

const Buckets& History::buckets() {
  Flush();
  return buckets_;
}

void History::Flush() {
  if (recent_.empty()) return;
  std::map<uint32_t, std::vector<UsageRow>> by_slot;
  for (auto& [key, row] : recent_) by_slot[std::get<0>(key)].push_back(std::move(row));
  recent_.clear();
  for (auto& [slot, rows] : by_slot) {
    std::sort(rows.begin(), rows.end(), ByAccount);
    Merge({kPeriodSeconds[0], minute_, slot}, rows);
  }
  Shrink();
}

void History::Shrink() {
  if (pinned_) return;
  for (size_t tier = 0; tier < kDays; ++tier) RollUp(tier);
  while (tiers_[kDays].rows > max_rows_ && FoldLargestDay()) {
  }
}

void History::Merge(const BucketKey& key, const std::vector<UsageRow>& rows) {
  Tier& tier = TierOf(key.seconds);
  if (!HasPeriod(buckets_, key.seconds, key.start)) ++tier.periods;
  Bucket& bucket = buckets_[key];
  const std::span<const UsageRow> old = bucket ? *bucket : std::span<const UsageRow>();
  std::vector<UsageRow> sum;
  sum.reserve(old.size() + rows.size());
  auto next = old.begin();
  for (const UsageRow& row : rows) {
    while (next != old.end() && ByAccount(*next, row)) sum.push_back(*next++);
    if (next != old.end() && !ByAccount(row, *next)) {
      sum.emplace_back(*next++).Add(row);
    } else {
      tier.rows += sum.emplace_back(row).weight();
    }
  }
  sum.insert(sum.end(), next, old.end());
  sum.shrink_to_fit();
  bucket = std::make_shared<const std::vector<UsageRow>>(std::move(sum));
}

// Starts with the period furthest from now, which is in the future after a clock was put right.
void History::RollUp(size_t index) {
  const int64_t seconds = kPeriodSeconds[index], longer = kPeriodSeconds[index + 1];
  Tier& tier = tiers_[index];
  while (tier.periods > kKeptPeriods[index] || tier.rows > max_rows_ * kRoomOfTier[index]) {
    const auto first = buckets_.lower_bound({seconds, INT64_MIN, 0});
    const auto last = std::prev(buckets_.lower_bound({longer, INT64_MIN, 0}));
    const auto node = buckets_.extract(
        minute_ - first->first.start >= last->first.start - minute_ ? first : last);
    tier.rows -= WeightOf(*node.mapped());
    if (!HasPeriod(buckets_, seconds, node.key().start)) --tier.periods;
    Merge({longer, PeriodStart(node.key().start, longer), node.key().slot}, *node.mapped());
  }
}

// The largest, so that a day of churn does not cost other days their detail. Its jobs go before its
// uids do, so that each user's bill stays exact for as long as it can.
bool History::FoldLargestDay() {
  Bucket& largest =
      std::max_element(
          buckets_.lower_bound({kPeriodSeconds[kDays], INT64_MIN, 0}), buckets_.end(),
          [](const auto& a, const auto& b) { return a.second->size() < b.second->size(); })
          ->second;
  std::vector<UsageRow> rows = *largest;
  const JobName others = names_.Of(kOtherJobs);
  const auto is_job = [](const UsageRow& row) {
    return row.job.text().find(':') != std::string::npos;
  };
  if (std::ranges::any_of(rows, is_job)) {
    FoldLightest(rows, is_job, [&others](UsageRow& row) { row.job = others; });
  } else {
    FoldLightest(
        rows, [](const UsageRow& row) { return row.job.text() != kIdleJob; },
        [](UsageRow& row) {
          row.uid = kOverflowUid;
          row.job = {};
        });
    if (rows.size() == largest->size()) return false;
  }
  tiers_[kDays].rows -= WeightOf(*largest) - WeightOf(rows);
  largest = std::make_shared<const std::vector<UsageRow>>(std::move(rows));
  return true;
}

}  // namespace accelstat
