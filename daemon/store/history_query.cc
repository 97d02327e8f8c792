#include "daemon/store/history_query.h"

#include <algorithm>

namespace accelstat {
namespace {

constexpr int64_t kYear10000 = 253'402'300'800;
constexpr size_t kRowsPerStep = 4096;

absl::Status CheckRequest(const accel::v1::HistoryRequest& request) {
  if (!accel::v1::HistoryRequest::Period_IsValid(request.by())) {
    return Invalid("period {} is none of WHOLE, MINUTE, HOUR and DAY", int{request.by()});
  }
  for (const int64_t time : {request.since_unix_s(), request.until_unix_s()}) {
    if (time < 0 || time > kYear10000) {
      return Invalid("time {} is not in the years 1970 to 9999; give Unix seconds", time);
    }
  }
  if (request.has_until_unix_s() && request.since_unix_s() >= request.until_unix_s()) {
    return Invalid("the range is empty: 'since' must be before 'until'");
  }
  return absl::OkStatus();
}

}  // namespace

HistoryQuery::HistoryQuery(const Buckets& buckets, uint32_t device,
                           accel::v1::HistoryRequest request, int64_t now)
    : status_(CheckRequest(request)) {
  if (!status_.ok()) return;
  const bool whole = request.by() == accel::v1::HistoryRequest::WHOLE;
  const int64_t step = kPeriodSeconds[whole ? 0 : static_cast<size_t>(request.by()) - 1];
  const auto chosen = [&](const BucketKey& key) {
    return request.all_devices() || key.device == device;
  };
  int64_t since = now, until = now + 1;
  for (const auto& [key, bucket] : buckets) {
    if (!chosen(key)) continue;
    since = std::min(since, key.start);
    until = std::max(until, key.start + key.seconds);
  }
  if (request.has_since_unix_s()) since = request.since_unix_s();
  if (request.has_until_unix_s()) until = request.until_unix_s();
  if (since >= until) request.has_since_unix_s() ? until = since + 1 : since = until - 1;
  since = PeriodStart(since, step);
  until = PeriodStart(until + step - 1, step);

  // Longest first: a period that is cut widens the range for the shorter ones inside it.
  for (auto each = buckets.rbegin(); each != buckets.rend(); ++each) {
    const auto& [key, bucket] = *each;
    if (!chosen(key) || key.start >= until || key.start + key.seconds <= since) continue;
    since = std::min(since, key.start);
    until = std::max(until, key.start + key.seconds);
    std::span<const UidTime> times = *bucket;
    if (request.has_uid()) {
      const auto [first, last] =
          std::equal_range(times.begin(), times.end(), UidTime{request.uid(), 0},
                           [](const UidTime& a, const UidTime& b) { return a.uid < b.uid; });
      times = {first, last};
    }
    const int64_t seconds = std::max(step, key.seconds);
    if (!times.empty()) parts_.push_back({PeriodStart(key.start, seconds), seconds, times, bucket});
  }
  if (whole) {
    for (Part& part : parts_) part.start = since, part.seconds = until - since;
  }
  std::make_heap(parts_.begin(), parts_.end(), Later);
  answer_.set_since_unix_s(since);
  answer_.set_until_unix_s(until);
}

bool HistoryQuery::Later(const Part& a, const Part& b) {
  return std::tie(a.start, a.left[0].uid, a.seconds) > std::tie(b.start, b.left[0].uid, b.seconds);
}

std::optional<absl::StatusOr<accel::v1::History>> HistoryQuery::Step() {
  if (!status_.ok()) return status_;
  auto& rows = *answer_.mutable_rows();
  for (size_t done = 0; !parts_.empty(); ++done) {
    if (done == kRowsPerStep) return std::nullopt;
    std::pop_heap(parts_.begin(), parts_.end(), Later);
    Part& part = parts_.back();
    accel::v1::HistoryRow* row = rows.empty() ? nullptr : &*rows.rbegin();
    if (row == nullptr || row->uid() != part.left[0].uid || row->start_unix_s() != part.start ||
        row->seconds() != part.seconds) {
      if (static_cast<size_t>(rows.size()) == kMaxRows) {
        return Error(absl::StatusCode::kResourceExhausted,
                     "the report has more than {} rows; narrow it with --since, --until or --uid, "
                     "or choose a longer --by",
                     kMaxRows);
      }
      row = rows.Add();
      row->set_start_unix_s(part.start);
      row->set_seconds(part.seconds);
      row->set_uid(part.left[0].uid);
    }
    row->set_time_us(row->time_us() + part.left[0].time_us);
    part.left = part.left.subspan(1);
    part.left.empty() ? parts_.pop_back() : std::push_heap(parts_.begin(), parts_.end(), Later);
  }
  return std::move(answer_);
}

}  // namespace accelstat
