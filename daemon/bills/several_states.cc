#include "daemon/bills/several_states.h"

#include "daemon/store/slots.h"
#include "proto/base/text.h"

namespace accelstat {
namespace {

// For each quarter of an hour, a number that stands for who had how much. Merging keeps it.
absl::StatusOr<std::map<int64_t, uint64_t>> Fingerprints(const SavedState& state, Period range) {
  std::map<int64_t, uint64_t> prints;
  ACCEL_TRY(state.history->Read([&](History::Parts parts) -> absl::Status {
    std::vector<UsageRow> rows;
    ACCEL_TRY(ReadUsage(*parts.front(), range.start, range.end,
                        [&rows](const UsageRow& row) { rows.push_back(row); }));
    prints.clear();
    for (const auto& [key, sum, intact] : rows) {
      ACCEL_ASSIGN(const Account account, AccountOf(*parts.front(), key.uid, key.job));
      prints[PeriodStart(key.start_unix_s, kQuarterSeconds)] +=
          absl::HashOf(account, key.slot) * (sum.amount.time_us + 3 * sum.amount.held_us);
    }
    return absl::OkStatus();
  }));
  return prints;
}

// Since when an older copy has usage that the newer one lacks, as it has after a restore or in a
// clone. It goes back a day at a time, to the first on which they agree.
absl::StatusOr<int64_t> DiffersSince(const SavedState& older, const SavedState& newer,
                                     Period range) {
  int64_t since = range.end;
  for (Period day{range.end, range.end}; day.start > range.start;) {
    day = {std::max(range.start, day.start - kDaySeconds), day.start};
    ACCEL_ASSIGN(const auto in_older, Fingerprints(older, day));
    ACCEL_ASSIGN(auto in_newer, Fingerprints(newer, day));
    const auto other = std::ranges::find_if(
        in_older, [&](const auto& one) { return in_newer[one.first] != one.second; });
    if (other == in_older.end()) break;
    since = other->first;
  }
  return since;
}

bool ShareRealDevice(const SavedState& a, const SavedState& b) {
  return std::ranges::any_of(a.records, [&b](const auto& one) {
    return IsRealSlot(one.first) && b.records.contains(one.first);
  });
}

}  // namespace

absl::Status SeveralStates::AddParts(const SavedState& state, Sql& sql, std::vector<Part>& parts) {
  ACCEL_ASSIGN(const std::vector<Era> eras, ReadEras(sql));
  if (std::ranges::any_of(eras, [](const Era& era) { return era.uuid.empty(); })) {
    return Invalid(
        "it names no host, so it cannot be told from a copy of another. Report it by "
        "itself. A state of an earlier release gets a host when acceld next starts on it");
  }
  ACCEL_ASSIGN(const DeviceStart start, LastStart(sql));
  for (std::string parent; const Era& era : eras) {
    const int64_t end_us = std::min(era.until_unix_s, INT64_MAX / kUsPerSecond) * kUsPerSecond;
    parts.push_back({&state, era, std::exchange(parent, era.uuid),
                     std::min(CoveredUntilUs(state.records), end_us), start.boot_id});
  }
  bool has_clusters = false;
  ACCEL_TRY(sql.Run("SELECT DISTINCT cluster FROM labels WHERE cluster NOT NULL", {},
                    [&](const SqlRow& row) {
                      clusters_.insert(PrintableWithin(row.Bytes(0), kMaxLabelBytes));
                      has_clusters = true;
                      return absl::OkStatus();
                    }));
  if (!has_clusters) clusters_.insert(eras.back().cluster);
  return sql.Run(
      "SELECT name, CAST(substr(subject, 2) AS INTEGER) FROM labels WHERE subject > ':' AND "
      "subject < ';'",
      {}, [this](const SqlRow& row) {
        NoteUser(std::string(row.Bytes(0)), static_cast<int32_t>(row.Number(1)));
        return absl::OkStatus();
      });
}

absl::Status SeveralStates::ChooseParts() {
  std::vector<Part> all;
  for (const SavedState& state : states_) {
    ACCEL_TRY(At(Printable(state.path), state.history->Read([&](History::Parts parts) {
      return parts.empty() ? absl::OkStatus() : AddParts(state, *parts.front(), all);
    })));
  }
  // Of two that reach equally far, one that knows of no later era is the original.
  std::ranges::stable_sort(all, std::greater(), [](const Part& part) {
    return std::pair(part.reach_unix_us, part.era.until_unix_s);
  });
  std::map<std::string, size_t> places;
  for (Part& part : all) {
    const auto [place, is_first] = places.try_emplace(part.era.uuid, parts_.size());
    HostFacts& host = hosts_[static_cast<int64_t>(place->second)];
    if (!is_first) {
      const Period both = part.Within(
          {0, PeriodStart(part.reach_unix_us / kUsPerSecond - kMinuteSeconds, kQuarterSeconds)});
      ACCEL_ASSIGN(const int64_t since,
                   DiffersSince(*part.state, *parts_[place->second].state, both));
      if (since < both.end)
        host.gaps.push_back({0, since, part.reach_unix_us / kUsPerSecond, gap::kCloned});
      continue;
    }
    host = {part.era.name, BillScope::Of(part.state->records, now())};
    if (part.era.until_unix_s == INT64_MAX)
      host.complete_until_unix_s = part.reach_unix_us / kUsPerSecond;
    parts_.push_back(std::move(part));
  }
  for (int64_t i = 0; const Part& part : parts_) {
    HostFacts& host = hosts_[i++];
    if (!part.parent.empty() && parts_[places.at(part.parent)].state != part.state)
      host.gaps.push_back({0, part.era.shared_unix_s, part.era.since_unix_s, gap::kCloned});
    ACCEL_TRY(LeaveOutRepeats(part, host));
  }
  return absl::OkStatus();
}

// The state of another id may have been charged for the same counters.
absl::Status SeveralStates::LeaveOutRepeats(const Part& part, HostFacts& host) {
  for (const Part& other : parts_) {
    if (other.state == part.state || !ShareRealDevice(*other.state, *part.state)) continue;
    ACCEL_TRY(part.state->history->Read([&](History::Parts parts) -> absl::Status {
      ACCEL_ASSIGN(const auto time,
                   RepeatedTime(*parts.front(), other.reach_unix_us, other.boot_id));
      if (time)
        host.gaps.push_back(
            {0, time->start_us / kUsPerSecond, time->end_us / kUsPerSecond, gap::kRestored});
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

absl::StatusOr<Period> SeveralStates::Open() {
  ACCEL_TRY(ChooseParts());
  ACCEL_ASSIGN(const accel::v1::HistoryRequest request, Narrow());
  Period stored{INT64_MAX, INT64_MIN};
  absl::Status no_such_job;
  std::set<std::string> jobs;
  for (int64_t i = 0; Part & part : parts_) {
    // Whoever can read the file can read every name in it.
    part.books = std::make_unique<StateBooks>(part.state->history, hosts_[i++].scope, request,
                                              Viewer{.admin = true});
    const absl::StatusOr<Period> own = part.books->Open();
    if (absl::IsNotFound(own.status())) {
      no_such_job = own.status();
      part.books.reset();
      continue;
    }
    ACCEL_TRY(own.status());
    stored = {std::min(stored.start, own->start), std::max(stored.end, own->end)};
    if (!part.books->job().by_id) jobs.insert(part.books->job().name);
  }
  if (jobs.size() > 1) {
    return Invalid("{} matches several jobs; give one of {}", Quote(request.job()),
                   JoinFirst(jobs, 5, ", ", std::identity()));
  }
  if (std::ranges::none_of(parts_, [](const Part& part) { return part.books != nullptr; }))
    ACCEL_TRY(no_such_job);
  return stored;
}

absl::StatusOr<int64_t> SeveralStates::Boundary(int64_t unix_s) {
  int64_t boundary = unix_s;
  for (const Part& part : parts_) {
    if (!part.books) continue;
    ACCEL_ASSIGN(const int64_t own, part.books->Boundary(unix_s));
    boundary = std::min(boundary, own);
  }
  return boundary;
}

absl::StatusOr<int64_t> SeveralStates::NextStart(int64_t unix_s) {
  int64_t next = INT64_MAX;
  for (const Part& part : parts_) {
    if (!part.books) continue;
    ACCEL_ASSIGN(const int64_t own, part.books->NextStart(std::max(unix_s, part.era.since_unix_s)));
    if (own < part.era.until_unix_s) next = std::min(next, own);
  }
  return next;
}

absl::StatusOr<int64_t> SeveralStates::Read(Period slice, Period period,
                                            std::vector<BillLine>& lines) {
  // A few days at a time, which bounds the lines in memory.
  ACCEL_ASSIGN(const int64_t first, NextStart(slice.start));
  if (first < slice.end) slice.end = std::min(slice.end, first + 4 * kDaySeconds);
  for (int64_t i = 0; const Part& part : parts_) {
    const std::vector<GapRow>& gaps = hosts_[i++].gaps;
    for (Period left = part.Within(slice); part.books && left.start < left.end;) {
      Period next = left;
      for (const GapRow& gap : gaps) {
        if (gap.cause != gap::kRestored || gap.end_unix_s <= left.start) continue;
        if (gap.start_unix_s <= left.start) next.start = std::max(next.start, gap.end_unix_s);
        next.end = std::min(next.end, gap.start_unix_s);
      }
      ACCEL_ASSIGN(left.start,
                   next.start > left.start ? next.start : part.books->Read(next, period, lines));
    }
  }
  ACCEL_TRY(Unify(lines));
  return slice.end;
}

absl::Status SeveralStates::Describe(Period range, bool from_start, accel::v1::History& out) {
  for (int64_t i = 0; const Part& part : parts_) {
    if (part.books) ACCEL_TRY(part.books->Describe(part.Within(range), from_start, out));
    DescribeHost(hosts_[i++], range, out);
  }
  return absl::OkStatus();
}

}  // namespace accelstat
