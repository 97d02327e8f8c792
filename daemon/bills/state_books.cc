#include "daemon/bills/state_books.h"

#include "daemon/bills/row.h"
#include "proto/base/text.h"
#include "proto/base/uid.h"

namespace accelstat {
namespace {

constexpr int kRowsPerSlice = 8192;
constexpr std::string_view kLaterStart =
    "SELECT start_unix_s FROM usage WHERE start_unix_s >= ? AND start_unix_s < ? ORDER BY 1 LIMIT "
    "1 OFFSET ?";

// Stored rows that agree in all of this make one line.
struct LineKey {
  int64_t start, end;
  uint32_t slot;
  Whose whose;

  bool operator==(const LineKey&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const LineKey& key) {
    return Hash::combine(std::move(hash), key.start, key.slot, key.whose.account);
  }
};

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

// The first and the last row of usage, as far as their dates go. DataLoss if one is damaged.
absl::Status Widen(Sql& part, int64_t from, Towards towards, Period& span) {
  return WalkUsage(part, from, towards, [&span](const UsageRow& row) {
    span = {std::min(span.start, row.key.start_unix_s),
            std::max(span.end, row.key.start_unix_s + row.key.seconds - 1)};
    return row.intact ? Sql::Stop() : absl::DataLossError("a row of usage has a wrong checksum");
  });
}

}  // namespace

absl::Status StateBooks::ReadNames(History::Parts parts) {
  const auto uid =
      request_.has_uid() ? std::optional<int64_t>(ShownUid(request_.uid())) : std::nullopt;
  ACCEL_ASSIGN(job_, FindJob(parts, request_.job(), uid, viewer_));
  ACCEL_ASSIGN(const auto labelled,
               Least(parts, "SELECT 1 FROM labels WHERE subject >= ';' OR subject < ':' LIMIT 1"));
  jobs_labelled_ = labelled.has_value();
  ACCEL_ASSIGN(eras_, parts.empty() ? std::vector<Era>{{HostName()}} : ReadEras(*parts.front()));
  for (auto& [slot, device] : scope_.devices) {
    if (device.about.host().empty()) device.about.set_host(eras_.back().name);
  }
  return absl::OkStatus();
}

absl::StatusOr<Period> StateBooks::Open() {
  Period stored;
  ACCEL_TRY(history_->Read([&](History::Parts parts) -> absl::Status {
    ACCEL_TRY(ReadNames(parts));
    stored = {INT64_MAX, INT64_MIN};
    for (Sql* part : parts) {
      ACCEL_TRY(Widen(*part, INT64_MIN, Towards::kLater, stored));
      ACCEL_TRY(Widen(*part, INT64_MAX, Towards::kEarlier, stored));
    }
    range_pins_ = {history_->Pin(stored.start)};
    ACCEL_ASSIGN(const auto first_gap, Least(parts, "SELECT min(start_unix_s) FROM gaps"));
    stored.start = std::min(stored.start, std::max<int64_t>(first_gap.value_or(INT64_MAX), 0));
    return absl::OkStatus();
  }));
  return stored;
}

absl::StatusOr<int64_t> StateBooks::Boundary(int64_t unix_s) {
  int64_t boundary = 0;
  ACCEL_TRY(history_->Read([&](History::Parts parts) -> absl::Status {
    boundary = unix_s;
    for (const int64_t seconds : kPeriodSeconds) {
      ACCEL_ASSIGN(
          const auto start,
          Least(parts, "SELECT start_unix_s FROM usage WHERE start_unix_s = ? AND seconds = ?",
                {PeriodStart(unix_s, seconds), seconds}));
      boundary = start.value_or(boundary);
    }
    range_pins_.push_back(history_->Pin(boundary));
    return absl::OkStatus();
  }));
  return boundary;
}

void StateBooks::Keep(Period range) {
  range_pins_ = {history_->Pin(range.start), history_->Pin(range.end)};
}

absl::StatusOr<int64_t> StateBooks::NextStart(int64_t unix_s) {
  std::optional<int64_t> next;
  ACCEL_TRY(history_->Read([&](History::Parts parts) -> absl::Status {
    ACCEL_ASSIGN(next, Least(parts, kLaterStart, {unix_s, INT64_MAX, 0}));
    next_pin_ = history_->Pin(next.value_or(0));
    return absl::OkStatus();
  }));
  return std::max(next.value_or(INT64_MAX), unix_s);
}

absl::StatusOr<int64_t> StateBooks::Read(Period slice, Period period,
                                         std::vector<BillLine>& lines) {
  const size_t lines_before = lines.size();
  bool has_run = false;
  ACCEL_TRY(history_->Read([&](History::Parts parts) -> absl::Status {
    // After damage this runs again, and the search for the period may have been misled.
    if (std::exchange(has_run, true)) {
      lines.resize(lines_before);
      slice.end = slice.start;
      return absl::OkStatus();
    }
    if (request_.by() != accel::v1::HistoryRequest::MINUTE) {
      ACCEL_ASSIGN(const auto full_at,
                   Least(parts, kLaterStart, {slice.start, slice.end, kRowsPerSlice}));
      slice.end = std::clamp(full_at.value_or(slice.end), slice.start + 1, slice.end);
    }
    for (Sql* part : parts) ACCEL_TRY(AddLines(parts, *part, slice, period, lines));
    cursor_pin_ = history_->Pin(slice.end);
    return absl::OkStatus();
  }));
  return slice.end;
}

absl::Status StateBooks::AddLines(History::Parts parts, Sql& part, Period slice, Period period,
                                  std::vector<BillLine>& lines) const {
  std::vector<UsageRow> rows;
  ACCEL_TRY(ReadUsage(part, slice.start, slice.end,
                      [&rows](const UsageRow& row) { rows.push_back(row); }));
  // Where jobs do not matter, a uid's jobs are summed unread, which is faster.
  const bool jobs_matter =
      jobs_labelled_ || request_.has_job() || IsPer(request_, accel::v1::HistoryRequest::JOB);
  RowNames names(parts, part, eras_, jobs_labelled_);
  absl::flat_hash_map<LineKey, Sum> sums;
  for (auto& [key, sum, intact] : rows) {
    if (key.start_unix_s < period.start)
      return absl::DataLossError("the search for the next row of usage went wrong");
    if (!scope_.devices.contains(key.slot)) continue;
    if (!jobs_matter && key.uid != kNobodyUid) key.job = 0;
    ACCEL_ASSIGN(const Whose whose, names.Of(key));
    const Period shown =
        ShownPeriod({key.start_unix_s, key.start_unix_s + key.seconds}, period, request_.by());
    sums[{shown.start, shown.end, key.slot, whose}] += sum;
  }
  lines.reserve(lines.size() + sums.size());
  for (const auto& [key, sum] : sums) {
    const Whose& whose = key.whose;
    if (request_.has_uid() && whose.owner() != request_.uid()) continue;
    if (request_.has_job() && !job_.Includes(whose.account->JobFor(viewer_),
                                             whose.of_job != nullptr ? whose.of_job->id() : ""))
      continue;
    BillLine& line = lines.emplace_back();
    line.sum = sum;
    line.device = &scope_.devices.at(key.slot).about;
    whose.Name(viewer_, line);
    line.row.set_start_unix_s(key.start);
    line.row.set_seconds(key.end - key.start);
    line.row.set_holding(scope_.holding.contains({key.slot, *whose.account}));
    line.row.set_device(line.device->name());
  }
  return absl::OkStatus();
}

absl::Status StateBooks::Describe(Period range, bool from_start, accel::v1::History& out) {
  std::vector<GapRow> gaps;
  const auto add = [&gaps](const SqlRow& row) {
    gaps.push_back({static_cast<uint32_t>(row.Number(0)), row.Number(1), row.Number(2),
                    PrintableWithin(row.Bytes(3), kMaxJobBytes)});
    return absl::OkStatus();
  };
  ACCEL_TRY(history_->Read([&](History::Parts parts) -> absl::Status {
    gaps.clear();
    for (Sql* part : parts) {
      ACCEL_TRY(CheckGaps(*part));
      ACCEL_TRY(part->Run("SELECT * FROM gaps WHERE end_unix_s > ? AND start_unix_s < ?",
                          {range.start, range.end}, add));
    }
    return absl::OkStatus();
  }));
  scope_.Describe(gaps, range, from_start, out);
  for (const accel::v1::Recovery& recovery : history_->recoveries()) {
    if (request_.since_unix_s() <= recovery.unix_s()) *out.add_recoveries() = recovery;
  }
  return absl::OkStatus();
}

}  // namespace accelstat
