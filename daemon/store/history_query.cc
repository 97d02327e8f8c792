#include "daemon/store/history_query.h"

#include <algorithm>

#include "daemon/store/slots.h"

namespace accelstat {
namespace {

constexpr int64_t kYear10000 = 253'402'300'800;
constexpr size_t kRowsPerStep = 1024;

absl::StatusOr<Calendar> CheckRequest(const accel::v1::HistoryRequest& request) {
  for (const int64_t time : {request.since_unix_s(), request.until_unix_s()}) {
    if (time < 0 || time > kYear10000) {
      return Invalid("time {} is not in the years 1970 to 9999; give Unix seconds", time);
    }
  }
  if (request.has_until_unix_s() && request.since_unix_s() >= request.until_unix_s()) {
    return Invalid("the range is empty: 'since' must be before 'until'");
  }
  return Calendar::Of(request);
}

// A time inside a stored period moves back to the period's start. The rule is the same for both
// ends of a range, so ranges that meet neither overlap nor leave a hole.
int64_t StoredBoundary(const Buckets& buckets, int64_t unix_s) {
  int64_t boundary = unix_s;
  for (const int64_t seconds : kPeriodSeconds) {
    const int64_t start = PeriodStart(unix_s, seconds);
    if (HasPeriod(buckets, seconds, start)) boundary = start;
  }
  return boundary;
}

}  // namespace

SlotChoice SlotChoice::Of(std::span<const uint32_t> slots, std::optional<uint32_t> device) {
  if (device) return {.only = slots[*device]};
  const bool simulated = !std::ranges::all_of(slots, IsRealSlot);
  return {.real = !simulated || std::ranges::any_of(slots, IsRealSlot), .simulated = simulated};
}

bool SlotChoice::Has(uint32_t slot) const {
  return only ? slot == *only : IsRealSlot(slot) ? real : simulated;
}

HistoryQuery::HistoryQuery(const Buckets& buckets, SlotChoice slots,
                           accel::v1::HistoryRequest request, int64_t now,
                           std::span<const accel::v1::Recovery> recoveries)
    : buckets_(buckets),
      slots_(slots),
      request_(std::move(request)),
      calendar_(CheckRequest(request_)),
      next_(buckets.begin()) {
  if (!calendar_.ok()) return;
  ChooseRange(now);
  for (const accel::v1::Recovery& recovery : recoveries) {
    if (request_.since_unix_s() <= recovery.unix_s()) *answer_.add_recoveries() = recovery;
  }
}

// Without `since` or `until`, the range extends to cover all that is stored, and the present.
void HistoryQuery::ChooseRange(int64_t now) {
  int64_t first = now, last = now;
  for (const int64_t seconds : kPeriodSeconds) {
    const auto begin = buckets_.lower_bound({seconds, INT64_MIN, 0});
    const auto end = buckets_.lower_bound({seconds + 1, INT64_MIN, 0});
    if (begin == end) continue;
    first = std::min(first, begin->first.start);
    last = std::max(last, std::prev(end)->first.start + seconds - 1);
  }
  until_ = request_.has_until_unix_s()
               ? StoredBoundary(buckets_, request_.until_unix_s())
               : calendar_->PeriodAt(std::max(last, request_.since_unix_s())).end;
  since_ = request_.has_since_unix_s() ? StoredBoundary(buckets_, request_.since_unix_s())
                                       : std::min(calendar_->PeriodAt(first).start, until_);
  answer_.set_since_unix_s(since_);
  answer_.set_until_unix_s(until_);
}

void HistoryQuery::OpenNextBucket() {
  const auto& [key, bucket] = *next_;
  if (key.start < since_ || key.start >= until_) {
    next_ = buckets_.lower_bound({key.start < since_ ? key.seconds : key.seconds + 1, since_, 0});
    return;
  }
  ++next_;
  if (!slots_.Has(key.slot)) return;
  open_ = bucket;
  left_ = *open_;
  if (request_.has_uid()) {
    // Clang 14 cannot compile the subrange that equal_range returns.
    left_ = {std::ranges::lower_bound(left_, request_.uid(), {}, &UsageRow::uid),
             std::ranges::upper_bound(left_, request_.uid(), {}, &UsageRow::uid)};
  }
  if (request_.by() == accel::v1::HistoryRequest::WHOLE) {
    period_ = {since_, until_};
    return;
  }
  period_ = calendar_->PeriodAt(key.start);
  // A stored sum cannot be split, and is not put in a period that only part of it belongs to.
  coarse_ = key.start + key.seconds > period_.end;
  if (coarse_) period_ = {key.start, key.start + key.seconds};
  // A row states the time that it covers, so its period is clipped to the range.
  period_ = {std::max(period_.start, since_), std::min(period_.end, until_)};
}

void HistoryQuery::AddRow(const UsageRow& row) {
  if (request_.has_job() && row.job.text() != request_.job()) return;
  const bool idle = row.job.text() == kIdleJob;
  // A metered device that was never idle has 0, which is known only if all of its rows are seen.
  const bool whole_device = !request_.has_uid() && !request_.has_job();
  if (idle || (whole_device && row.provenance.metered)) {
    answer_.set_idle_energy_uj(answer_.idle_energy_uj() + (idle ? row.amount.energy_uj : 0));
  }
  if (idle && !request_.with_idle() && !request_.has_job()) return;
  const bool named = request_.per_job() || request_.has_job() || row.uid == kNobodyUid;
  Sum& sum = sums_[{period_.start, row.uid, named ? row.job : JobName(), period_.end}];
  sum.amount += row.amount;
  sum.provenance += row.provenance;
  sum.coarse |= coarse_;
}

void HistoryQuery::MoveRowToAnswer() {
  const auto& [key, sum] = *sums_.begin();
  const auto& [start, uid, job, end] = key;
  if (answer_.rows().empty()) answer_.mutable_rows()->Reserve(static_cast<int>(sums_.size()));
  accel::v1::HistoryRow& row = *answer_.add_rows();
  row.set_start_unix_s(start);
  row.set_seconds(end - start);
  row.set_uid(uid);
  if (!job.text().empty()) row.set_job(std::string(job.text()));
  row.set_time_us(sum.amount.time_us);
  row.set_time_basis(static_cast<accel::v1::Bases::Basis>(sum.provenance.time));
  if (sum.provenance.metered) row.set_energy_uj(sum.amount.energy_uj);
  row.set_energy_partial(sum.provenance.metered && sum.provenance.unmetered);
  answer_.set_coarse_rows(answer_.coarse_rows() + (sum.coarse ? 1 : 0));
  sums_.erase(sums_.begin());
}

std::optional<absl::StatusOr<accel::v1::History>> HistoryQuery::Step() {
  if (!calendar_.ok()) return calendar_.status();
  for (size_t done = 0; done < kRowsPerStep; ++done) {
    if (sums_.size() > kMaxRows) {
      return Error(absl::StatusCode::kResourceExhausted,
                   "the report has more than {} rows; narrow it with --since, --until or --uid, "
                   "or choose a longer --by",
                   kMaxRows);
    }
    if (!left_.empty()) {
      AddRow(left_[0]);
      left_ = left_.subspan(1);
    } else if (next_ != buckets_.end()) {
      OpenNextBucket();
    } else if (!sums_.empty()) {
      MoveRowToAnswer();
    } else {
      return std::move(answer_);
    }
  }
  return std::nullopt;
}

}  // namespace accelstat
