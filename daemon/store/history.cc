#include "daemon/store/history.h"

#include <algorithm>
#include <numeric>

namespace accelstat {
namespace {

constexpr int64_t kKeptSeconds[] = {int64_t{2} * 86'400, int64_t{92} * 86'400};
constexpr size_t kMaxRecent = 8192;

bool ByUid(const UidTime& a, const UidTime& b) { return a.uid < b.uid; }

}  // namespace

History::History(size_t max_rows, const Buckets& saved) : max_rows_(max_rows), buckets_(saved) {
  for (const auto& [key, bucket] : buckets_) Rows(key.seconds) += bucket->size();
}

size_t& History::Rows(int64_t seconds) {
  return rows_[seconds == kPeriodSeconds[0] ? 0 : seconds == kPeriodSeconds[1] ? 1 : 2];
}

void History::Add(uint32_t device, int64_t unix_s, int32_t uid, uint64_t time_us) {
  if (time_us == 0) return;
  const int64_t minute = PeriodStart(unix_s, kPeriodSeconds[0]);
  if (minute != minute_ || recent_.size() >= kMaxRecent) Flush();
  minute_ = minute;
  recent_[{device, uid}] += time_us;
}

void History::AddBuffer(uint32_t device, int64_t unix_s, Bytes buffer, const Chip& chip,
                        uint64_t& total_us) {
  const BufferHeader header = ReadBufferHeader(buffer);
  if (!header.ok()) return;
  const uint8_t* at = buffer.data() + header.header_bytes;
  for (uint32_t i = 0; i < header.num_records; ++i, at += header.record_bytes) {
    const Record record = ReadRecord(at, header.record_bytes);
    if (record.type != RecordType::kTpuUsage || record.cluster >= chip.clusters) continue;
    if (total_us + record.high() < total_us) continue;
    total_us += record.high();
    Add(device, unix_s, static_cast<int32_t>(record.key), record.high());
  }
}

const Buckets& History::buckets() {
  Flush();
  return buckets_;
}

void History::Flush() {
  if (recent_.empty()) return;
  std::map<uint32_t, std::vector<UidTime>> by_device;
  for (const auto& [key, time_us] : recent_) by_device[key.first].push_back({key.second, time_us});
  recent_.clear();
  for (auto& [device, times] : by_device) {
    std::sort(times.begin(), times.end(), ByUid);
    Merge({kPeriodSeconds[0], minute_, device}, times);
  }
  RollUp(0);
  RollUp(1);
  while (rows_[2] > max_rows_ && FoldLargestDay()) {
  }
}

void History::Merge(const BucketKey& key, const std::vector<UidTime>& times) {
  Bucket& bucket = buckets_[key];
  const std::span<const UidTime> old = bucket ? *bucket : std::span<const UidTime>();
  std::vector<UidTime> sum;
  sum.reserve(old.size() + times.size());
  auto next = old.begin();
  for (const UidTime& time : times) {
    while (next != old.end() && next->uid < time.uid) sum.push_back(*next++);
    sum.push_back(time);
    if (next != old.end() && next->uid == time.uid) sum.back().time_us += next++->time_us;
  }
  sum.insert(sum.end(), next, old.end());
  sum.shrink_to_fit();
  Rows(key.seconds) += sum.size() - old.size();
  bucket = std::make_shared<const std::vector<UidTime>>(std::move(sum));
}

void History::RollUp(size_t tier) {
  const int64_t seconds = kPeriodSeconds[tier], longer = kPeriodSeconds[tier + 1];
  const int64_t keep_from = PeriodStart(minute_ - kKeptSeconds[tier], longer);
  while (rows_[tier] > 0) {
    const auto oldest = buckets_.lower_bound({seconds, INT64_MIN, 0});
    if (oldest->first.start >= keep_from && rows_[tier] <= max_rows_) return;
    const auto node = buckets_.extract(oldest);
    rows_[tier] -= node.mapped()->size();
    Merge({longer, PeriodStart(node.key().start, longer), node.key().device}, *node.mapped());
  }
}

// The largest, so that a day of uid churn does not cost other days their uids.
bool History::FoldLargestDay() {
  const auto largest = std::max_element(
      buckets_.lower_bound({kPeriodSeconds[2], INT64_MIN, 0}), buckets_.end(),
      [](const auto& a, const auto& b) { return a.second->size() < b.second->size(); });
  if (largest->second->size() == 1) return false;
  std::vector<UidTime> times = *largest->second;
  const auto kept = times.begin() + std::ssize(times) * 3 / 4 - 1;
  std::nth_element(times.begin(), kept, times.end(),
                   [](const UidTime& a, const UidTime& b) { return a.time_us > b.time_us; });
  UidTime folded{kOverflowUid, 0};
  for (auto time = kept; time != times.end(); ++time) folded.time_us += time->time_us;
  times.erase(kept, times.end());
  std::sort(times.begin(), times.end(), ByUid);
  rows_[2] -= largest->second->size() - times.size();
  largest->second = std::make_shared<const std::vector<UidTime>>(std::move(times));
  Merge(largest->first, {folded});
  return true;
}

uint64_t TotalTimeUs(const UsageStats& stats) {
  const std::shared_ptr<const UidRows> rows = stats.Rows(Since::kStart);
  return std::accumulate(rows->time_us.begin(), rows->time_us.end(), uint64_t{0});
}

}  // namespace accelstat
