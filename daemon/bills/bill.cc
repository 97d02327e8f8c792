#include "daemon/bills/bill.h"

#include "daemon/bills/job_names.h"
#include "daemon/bills/zone.h"
#include "proto/base/uid.h"

namespace accelstat {
namespace {

using accel::v1::HistoryRequest;

constexpr int64_t kYear10000 = 253'402'300'800;
constexpr int kRowsPerSlice = 8192, kRowsPerPage = 1024;
constexpr auto kStepTime = std::chrono::milliseconds(10);
constexpr Period kBeforeAll{INT64_MIN, INT64_MIN};

// One transaction that never ends, since nothing has to last.
constexpr char kAnswerTable[] = R"sql(
PRAGMA cache_size = -2048;
CREATE TABLE answer(start, uid, job, until, time_us, energy_uj, time_basis, metered, unmetered,
  PRIMARY KEY(start, uid, job, until)) WITHOUT ROWID;
BEGIN;)sql";

// The least answer of a query among the parts of the history.
absl::StatusOr<std::optional<int64_t>> Least(History::Parts parts, std::string_view query,
                                             std::initializer_list<SqlValue> values = {}) {
  std::optional<int64_t> least;
  for (Sql* part : parts) {
    ACCEL_ASSIGN(const auto number, part->Number(query, values));
    if (number && (!least || *number < *least)) least = number;
  }
  return least;
}

// A time inside a stored period moves back to the period's start. The rule is the same for both
// ends of a range, so ranges that meet neither overlap nor leave a hole.
absl::StatusOr<int64_t> StoredBoundary(History::Parts parts, int64_t unix_s) {
  int64_t boundary = unix_s;
  for (const int64_t seconds : kPeriodSeconds) {
    ACCEL_ASSIGN(
        const auto start,
        Least(parts, "SELECT start_unix_s FROM usage WHERE start_unix_s = ? AND seconds = ?",
              {PeriodStart(unix_s, seconds), seconds}));
    boundary = start.value_or(boundary);
  }
  return boundary;
}

// The first and the last row of usage, as far as their dates go. DataLoss if one is damaged.
absl::Status Widen(Sql& part, int64_t from, Towards towards, Period& span) {
  return WalkUsage(part, from, towards, [&span](const UsageRow& row) {
    span = {std::min(span.start, row.key.start_unix_s),
            std::max(span.end, row.key.start_unix_s + row.key.seconds - 1)};
    return row.intact ? Sql::Stop() : absl::DataLossError("a row of usage has a wrong checksum");
  });
}

}  // namespace

absl::Status Bill::Check(const HistoryRequest& request) {
  for (const int64_t time : {request.since_unix_s(), request.until_unix_s()}) {
    if (time < 0 || time > kYear10000) {
      return Invalid("time {} is not in the years 1970 to 9999; give Unix seconds", time);
    }
  }
  if (request.has_until_unix_s() && request.since_unix_s() >= request.until_unix_s()) {
    return Invalid("the range is empty: 'since' must be before 'until'");
  }
  if (!HistoryRequest::Period_IsValid(request.by())) {
    return Invalid("period {} is none of WHOLE, MINUTE, HOUR, DAY and MONTH", int{request.by()});
  }
  if (request.zone_size() > 0) return Invalid("give the zone by its name, as 'tz'");
  if (std::max(request.job().size(), request.tz().size()) > kMaxJobBytes) {
    return Invalid("the name of a job or a zone has at most {} bytes", kMaxJobBytes);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Bill::NextPage(accel::v1::History& page) {
  const Clock::time_point deadline = Clock::now() + kStepTime;
  if (!answer_) ACCEL_TRY(Start());
  page.set_since_unix_s(range_.start);
  page.set_until_unix_s(range_.end);
  do {
    if (sending_) {
      ACCEL_TRY(SendRows(page));
    } else if (cursor_ < range_.end) {
      ACCEL_TRY(AddSlice());
    } else {
      ACCEL_TRY(Finish(page));
      return false;
    }
  } while (page.rows_size() < kRowsPerPage && Clock::now() < deadline);
  return true;
}

absl::Status Bill::Start() {
  ACCEL_TRY(Check(request_));
  ACCEL_ASSIGN(const Zone zone, request_.tz().empty() ? Zone() : ParseZone(request_.tz()));
  zone_ = zone.rules;
  ACCEL_ASSIGN(answer_, Sql::OpenTemporary());
  ACCEL_TRY(answer_->Script(kAnswerTable));
  return history_->Read([this](History::Parts parts) -> absl::Status {
    std::optional<int64_t> uid;
    if (request_.has_uid()) uid = ShownUid(request_.uid());
    ACCEL_ASSIGN(job_, FindJobName(parts, request_.job(), uid, viewer_));
    return ChooseRange(parts);
  });
}

// Without `since` or `until`, the range extends to cover all that is stored, and the present.
absl::Status Bill::ChooseRange(History::Parts parts) {
  ACCEL_ASSIGN(const auto first_gap, Least(parts, "SELECT min(start_unix_s) FROM gaps"));
  Period stored{std::clamp<int64_t>(first_gap.value_or(scope_.now), 0, scope_.now),
                std::max(scope_.now, request_.since_unix_s())};
  for (Sql* part : parts) {
    ACCEL_TRY(Widen(*part, INT64_MIN, Towards::kLater, stored));
    ACCEL_TRY(Widen(*part, INT64_MAX, Towards::kEarlier, stored));
  }
  range_.end = PeriodOf(stored.end).end;
  if (request_.has_until_unix_s()) {
    ACCEL_ASSIGN(range_.end, StoredBoundary(parts, request_.until_unix_s()));
  }
  range_.start = std::min(PeriodOf(stored.start).start, range_.end);
  if (request_.has_since_unix_s()) {
    ACCEL_ASSIGN(range_.start, StoredBoundary(parts, request_.since_unix_s()));
  }
  cursor_ = period_.end = range_.start;
  pins_ = {history_->Pin(range_.start), history_->Pin(range_.end)};
  return absl::OkStatus();
}

// Moves on to the next period with usage if the last one is over. A slice lies within one period.
absl::StatusOr<int64_t> Bill::SliceEnd(History::Parts parts) {
  constexpr std::string_view kLaterStart =
      "SELECT start_unix_s FROM usage WHERE start_unix_s >= ? ORDER BY 1 LIMIT 1 OFFSET ?";
  if (cursor_ >= period_.end) {
    ACCEL_ASSIGN(const auto next, Least(parts, kLaterStart, {cursor_, 0}));
    const int64_t first = std::clamp(next.value_or(range_.end), cursor_, range_.end);
    period_ = request_.by() == HistoryRequest::WHOLE ? range_ : PeriodOf(first);
  }
  const int64_t end = std::min(period_.end, range_.end);
  if (request_.by() == HistoryRequest::MINUTE) return end;
  ACCEL_ASSIGN(const auto full_at,
               Least(parts,
                     "SELECT start_unix_s FROM usage WHERE start_unix_s >= ? AND start_unix_s < ? "
                     "ORDER BY 1 LIMIT 1 OFFSET ?",
                     {cursor_, end, kRowsPerSlice}));
  return std::clamp(full_at.value_or(end), cursor_ + 1, end);
}

absl::Status Bill::AddSlice() {
  std::vector<Line> lines;
  ACCEL_TRY(history_->Read([&, before = period_](History::Parts parts) -> absl::Status {
    // After damage this runs again, and the first run may have been misled.
    lines.clear();
    period_ = before;
    ACCEL_ASSIGN(const int64_t end, SliceEnd(parts));
    for (Sql* part : parts) ACCEL_TRY(ReadSlice(*part, end, lines));
    cursor_ = end;
    pins_[2] = history_->Pin(cursor_);
    return absl::OkStatus();
  }));
  for (const Line& line : lines) ACCEL_TRY(AddLine(line));
  sending_ = cursor_ >= std::min(period_.end, range_.end);
  sent_ = {kBeforeAll};
  return absl::OkStatus();
}

absl::Status Bill::ReadSlice(Sql& part, int64_t end, std::vector<Line>& lines) const {
  const bool whole = request_.by() == HistoryRequest::WHOLE;
  const bool by_job = request_.per_job() || request_.has_job();
  absl::flat_hash_map<std::tuple<int64_t, int64_t, int64_t, int64_t>, Sum> sums;
  bool misled = false;
  ACCEL_TRY(ReadUsage(part, cursor_, end, [&](const UsageRow& row) {
    const auto& [start, seconds, uid, job, slot] = row.key;
    misled |= start < period_.start;
    if (!scope_.devices.contains(slot)) return;
    if (request_.has_uid() && uid != ShownUid(request_.uid())) return;
    // A stored sum cannot be split, and is not put in a period that only part of it belongs to.
    const Period period =
        !whole && start + seconds > period_.end ? Period{start, start + seconds} : period_;
    sums[{period.start, period.end, uid, by_job || uid == kNobodyUid ? job : 0}] += row.sum;
  }));
  if (misled) return absl::DataLossError("the search for the next row of usage went wrong");
  for (const auto& [key, sum] : sums) {
    const auto [start, until, uid, job] = key;
    ACCEL_ASSIGN(Account account, AccountOf(part, uid, job));
    lines.push_back({{start, until}, std::move(account), sum});
  }
  return absl::OkStatus();
}

absl::Status Bill::AddLine(const Line& line) {
  const auto& [period, account, sum] = line;
  const std::string_view job = account.JobFor(viewer_);
  if (request_.has_job() && job != job_) return absl::OkStatus();
  const bool idle = job == kIdleJob;
  // A metered device that was never idle has 0, which is known only if all of its rows are seen.
  if (idle || (sum.metered && !request_.has_uid() && !request_.has_job())) {
    idle_energy_uj_ = idle_energy_uj_.value_or(0) + (idle ? sum.amount.energy_uj : 0);
  }
  if (idle && !request_.with_idle() && !request_.has_job()) return absl::OkStatus();
  return At(
      "the bill's temporary file, in $TMPDIR or /var/tmp",
      answer_->Run(
          "INSERT INTO answer VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO "
          "UPDATE SET time_us = time_us + ?5, energy_uj = energy_uj + ?6, time_basis "
          "= max(time_basis, ?7), metered = metered | ?8, unmetered = unmetered | ?9",
          {std::max(period.start, range_.start), account.uid, job, period.end, sum.amount.time_us,
           sum.amount.energy_uj, static_cast<int>(sum.time_basis), sum.metered, sum.unmetered}));
}

absl::Status Bill::SendRows(accel::v1::History& page) {
  int count = 0;
  const Line after = sent_;
  const auto send = [&](const SqlRow& row) {
    sent_ = {{row.Number(0), row.Number(3)},
             {static_cast<int32_t>(row.Number(1)), std::string(row.Bytes(2))}};
    if (sent_.period.end != period_.end) ++coarse_rows_;
    // A row states the time that it covers, so its period is cut to the range.
    accel::v1::HistoryRow& out = *page.add_rows();
    out.set_start_unix_s(sent_.period.start);
    out.set_seconds(std::min(sent_.period.end, range_.end) - sent_.period.start);
    out.set_uid(sent_.account.uid);
    if (!sent_.account.job.empty()) out.set_job(sent_.account.job);
    out.set_time_us(row.Unsigned(4));
    out.set_time_basis(static_cast<accel::v1::Bases::Basis>(row.Number(6)));
    if (row.Number(7) != 0) out.set_energy_uj(row.Unsigned(5));
    out.set_energy_partial(row.Number(7) != 0 && row.Number(8) != 0);
    return ++count < kRowsPerPage ? absl::OkStatus() : Sql::Stop();
  };
  ACCEL_TRY(answer_->Run(
      "SELECT * FROM answer WHERE (start, uid, job, until) > (?, ?, ?, ?) ORDER BY 1, 2, 3, 4",
      {after.period.start, after.account.uid, after.account.job, after.period.end}, send));
  sending_ = count == kRowsPerPage;
  return sending_ ? absl::OkStatus() : answer_->Run("DELETE FROM answer");
}

absl::Status Bill::Finish(accel::v1::History& page) {
  if (idle_energy_uj_) page.set_idle_energy_uj(*idle_energy_uj_);
  page.set_coarse_rows(coarse_rows_);
  page.set_simulated_left_out(scope_.simulated_left_out);
  // A range that merely starts with the first stored minute asks for no earlier time.
  const bool from_start = request_.has_since_unix_s() || request_.by() > HistoryRequest::MINUTE;
  ACCEL_TRY(history_->Read(
      [&](History::Parts parts) { return scope_.ListGaps(parts, range_, from_start, page); }));
  for (const accel::v1::Recovery& recovery : history_->recoveries()) {
    if (request_.since_unix_s() <= recovery.unix_s()) *page.add_recoveries() = recovery;
  }
  return absl::OkStatus();
}

}  // namespace accelstat
