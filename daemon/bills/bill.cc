#include "daemon/bills/bill.h"

#include <absl/container/btree_map.h>

#include "daemon/bills/row.h"
#include "daemon/bills/zone.h"
#include "proto/abi/usage_buffer.h"
#include "proto/base/byte_window.h"
#include "proto/base/time.h"

namespace accelstat {
namespace {

using accel::v1::HistoryRequest;

constexpr int64_t kYear10000 = 253'402'300'800;
constexpr int kRowsPerPage = 1024;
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
  // Without `since` or `until`, the range extends to cover all that is stored, and the present.
  ACCEL_ASSIGN(const Period stored, books_->Open());
  range_.end = PeriodOf(std::max({stored.end, books_->now(), request_.since_unix_s()})).end;
  if (request_.has_until_unix_s()) {
    ACCEL_ASSIGN(range_.end, books_->Boundary(request_.until_unix_s()));
  }
  range_.start = std::min(PeriodOf(std::min(stored.start, books_->now())).start, range_.end);
  if (request_.has_since_unix_s()) {
    ACCEL_ASSIGN(range_.start, books_->Boundary(request_.since_unix_s()));
  }
  books_->Keep(range_);
  cursor_ = range_.start;
  period_ = range_;
  return absl::OkStatus();
}

// A slice lies within one period, and has one set of prices.
absl::Status Bill::AddSlice() {
  if (!period_begun_ && request_.by() != HistoryRequest::WHOLE) {
    ACCEL_ASSIGN(const int64_t next, books_->NextStart(cursor_));
    period_ = PeriodOf(std::min(next, range_.end));
  }
  const int64_t from = cursor_, end = std::min(period_.end, range_.end);
  std::vector<BillLine> lines;
  ACCEL_ASSIGN(cursor_,
               books_->Read({from, std::min(end, pricing_.NextChange(from))}, period_, lines));
  for (BillLine& line : lines) {
    SetFigures(line.sum, line.row);
    line.row.set_model(line.device->model());
    ACCEL_TRY(pricing_.Price(from, line));
  }
  ACCEL_TRY(At("the bill's temporary file, in $TMPDIR or /var/tmp", AddLines(lines)));
  sending_ = cursor_ >= end;
  period_begun_ = !sending_ && (period_begun_ || cursor_ > std::max(from, period_.start));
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
  if (by_uid && books_->has_many_hosts()) texts.append("\n").append(row.user());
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
  for (BillLine& line : lines) {
    if (request_.has_prices()) {
      line.row.set_cost(rounding_.Next(line.cost));
      line.row.set_cost_millionths(InMillionths(line.cost));
    }
    *page.add_rows() = std::move(line.row);
  }
  return sending_ ? absl::OkStatus() : answer_->Run("DELETE FROM answer");
}

absl::Status Bill::Finish(accel::v1::History& page) {
  if (idle_energy_uj_) page.set_idle_energy_uj(*idle_energy_uj_);
  page.set_coarse_rows(coarse_rows_);
  // A range that merely starts with the first stored minute asks for no earlier time.
  const bool from_start = request_.has_since_unix_s() || request_.by() > HistoryRequest::MINUTE;
  return books_->Describe(range_, from_start, page);
}

}  // namespace accelstat
