#include "daemon/bills/bill.h"

#include <absl/container/btree_map.h>

#include "daemon/bills/row.h"
#include "daemon/bills/zone.h"
#include "proto/abi/usage_buffer.h"
#include "proto/base/byte_window.h"

namespace accelstat {
namespace {

using accel::v1::HistoryRequest;

constexpr int64_t kYear10000 = 253'402'300'800;
constexpr int kRowsPerSlice = 8192, kRowsPerPage = 1024;
constexpr auto kStepTime = std::chrono::milliseconds(10);
constexpr size_t kBytesPerPage = 256 << 10;

// One transaction that never ends, since nothing has to last.
constexpr char kAnswerTable[] = R"sql(
PRAGMA cache_size = -2048;
CREATE TABLE answer(start, uid, texts, until, row, cost, slice,
  PRIMARY KEY(start, uid, texts, until, slice)) WITHOUT ROWID;
BEGIN;)sql";

BillLine StoredLine(const SqlRow& stored) {
  BillLine line{.cost = Load<ExactCost>(stored.Bytes(5).data())};
  line.row.ParseFromArray(stored.Bytes(4).data(), static_cast<int>(stored.Bytes(4).size()));
  return line;
}

void AddLine(const BillLine& part, BillLine& total) {
  AddRow(part.row, total.row);
  total.cost += part.cost;
}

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
  if (request.per_size() > HistoryRequest::Per_ARRAYSIZE ||
      !std::ranges::all_of(request.per(), accel::v1::HistoryRequest_Per_IsValid)) {
    return Invalid("'per' has an unknown grouping, or too many");
  }
  return CheckPrices(request.prices());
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
  } while (page.rows_size() < kRowsPerPage && page.ByteSizeLong() < kBytesPerPage &&
           Clock::now() < deadline);
  return true;
}

absl::Status Bill::Start() {
  ACCEL_TRY(Check(request_));
  ACCEL_ASSIGN(const Zone zone, request_.tz().empty() ? Zone() : ParseZone(request_.tz()));
  zone_ = zone.rules;
  ACCEL_ASSIGN(answer_, Sql::OpenTemporary());
  ACCEL_TRY(answer_->Script(kAnswerTable));
  return history_->Read([this](History::Parts parts) -> absl::Status {
    ACCEL_ASSIGN(lines_, LineMaker::Of(parts, scope_, request_, viewer_));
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
  std::vector<BillLine> lines;
  ACCEL_TRY(history_->Read([&, before = period_](History::Parts parts) -> absl::Status {
    // After damage this runs again, and the first run may have been misled.
    lines.clear();
    period_ = before;
    ACCEL_ASSIGN(const int64_t end, SliceEnd(parts));
    for (Sql* part : parts) ACCEL_TRY(lines_->Add(parts, *part, {cursor_, end}, period_, lines));
    cursor_ = end;
    pins_[2] = history_->Pin(cursor_);
    return absl::OkStatus();
  }));
  ACCEL_TRY(At("the bill's temporary file, in $TMPDIR or /var/tmp", AddLines(lines)));
  sending_ = cursor_ >= std::min(period_.end, range_.end);
  sent_ = {INT64_MIN, 0, "", 0};
  return absl::OkStatus();
}

// Usage of nobody keeps rows of its own, which its job names, wherever rows are of people.
Bill::Key Bill::Group(accel::v1::HistoryRow& row) const {
  const bool of_people = request_.per().empty() || std::ranges::any_of(request_.per(), [](int per) {
                           return per != HistoryRequest::DEVICE && per != HistoryRequest::HOST;
                         });
  const bool apart = row.uid() == kNobodyUid && (of_people || row.job() == kIdleJob);
  const bool by_uid = apart || IsPer(request_, HistoryRequest::UID);
  const bool by_job =
      apart || IsPer(request_, HistoryRequest::JOB) || (by_uid && request_.has_job());
  if (!by_job) {
    row.clear_job_id();
    row.clear_name();
  }
  if (!by_job || row.job().empty()) row.clear_job();
  std::string texts = row.job();
  for (const RowText& text : RowTexts()) {
    if (text.per && IsPer(request_, *text.per)) texts.append("\n").append((row.*text.get)());
  }
  return {std::max(row.start_unix_s(), range_.start), by_uid ? row.uid() : 0, texts,
          row.start_unix_s() + row.seconds()};
}

// Each slice adds its own part of a row, and the parts are joined as they leave.
absl::Status Bill::AddLines(std::vector<BillLine>& lines) {
  absl::btree_map<Key, BillLine*> parts;
  for (BillLine& line : lines) {
    const bool idle = line.row.job() == kIdleJob;
    // A metered device that was never idle has 0, which is known only if all of its rows are seen.
    if (idle || (line.row.has_energy_uj() && !request_.has_uid() && !request_.has_job())) {
      idle_energy_uj_ = idle_energy_uj_.value_or(0) + (idle ? line.row.energy_uj() : 0);
    }
    if (idle && !request_.with_idle() && !request_.has_job()) continue;
    if (const auto [part, added] = parts.emplace(Group(line.row), &line); !added)
      AddLine(line, *part->second);
  }
  ++slices_;
  for (const auto& [key, line] : parts) {
    const auto& [start, uid, texts, until] = key;
    ACCEL_TRY(answer_->Run("INSERT INTO answer VALUES(?, ?, ?, ?, ?, ?, ?)",
                           {start, uid, texts, until, Blob{line->row.SerializeAsString()},
                            Blob{RawBytesOf(line->cost)}, slices_}));
  }
  return absl::OkStatus();
}

absl::Status Bill::SendRows(accel::v1::History& page) {
  std::vector<BillLine> lines;
  lines.reserve(kRowsPerPage);
  size_t bytes = 0;
  sending_ = false;
  const auto take = [&](const SqlRow& stored) {
    Key key(stored.Number(0), stored.Number(1), stored.Bytes(2), stored.Number(3));
    if (key == sent_) {
      AddLine(StoredLine(stored), lines.back());
      return absl::OkStatus();
    }
    sending_ = page.rows_size() + std::ssize(lines) >= kRowsPerPage || bytes >= kBytesPerPage;
    if (sending_) return Sql::Stop();
    sent_ = std::move(key);
    if (stored.Number(3) != period_.end) ++coarse_rows_;
    // A row states the time that it covers, so its period is cut to the range.
    accel::v1::HistoryRow& row = lines.emplace_back(StoredLine(stored)).row;
    row.set_start_unix_s(stored.Number(0));
    row.set_seconds(std::min(stored.Number(3), range_.end) - stored.Number(0));
    bytes += stored.Bytes(4).size();
    return absl::OkStatus();
  };
  const auto [start, uid, texts, until] = sent_;
  ACCEL_TRY(answer_->Run(
      "SELECT * FROM answer WHERE (start, uid, texts, until) > (?, ?, ?, ?) ORDER BY 1, 2, 3, 4",
      {start, uid, texts, until}, take));
  for (auto& [row, cost] : lines) {
    if (request_.has_prices()) {
      row.set_cost(rounding_.Next(cost));
      row.set_cost_millionths(InMillionths(cost));
    }
    *page.add_rows() = std::move(row);
  }
  return sending_ ? absl::OkStatus() : answer_->Run("DELETE FROM answer");
}

absl::Status Bill::Finish(accel::v1::History& page) {
  if (idle_energy_uj_) page.set_idle_energy_uj(*idle_energy_uj_);
  lines_->ListDevices(page);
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
