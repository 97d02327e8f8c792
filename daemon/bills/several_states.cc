#include "daemon/bills/several_states.h"

#include "proto/base/text.h"

namespace accelstat {
namespace {

absl::StatusOr<Amount> AmountIn(const SavedState& state, Period range) {
  Amount amount;
  ACCEL_TRY(state.history->Read([&](History::Parts parts) {
    amount = {};
    return ReadUsage(*parts.front(), range.start, range.end,
                     [&amount](const UsageRow& row) { amount += row.sum.amount; });
  }));
  return amount;
}

// Since when an older copy has usage that the newer one lacks, as it has after a restore or in a
// clone. It goes back a day at a time, to the first on which they agree.
absl::StatusOr<int64_t> DiffersSince(const SavedState& older, const SavedState& newer,
                                     Period range) {
  while (range.start < range.end) {
    const Period day{std::max(range.start, PeriodStart(range.end - 1, kDaySeconds)), range.end};
    ACCEL_ASSIGN(const Amount in_older, AmountIn(older, day));
    ACCEL_ASSIGN(const Amount in_newer, AmountIn(newer, day));
    if (in_older == in_newer) break;
    range.end = day.start;
  }
  return range.end;
}

}  // namespace

absl::Status SeveralStates::AddParts(const SavedState& state, Sql& sql, std::vector<Part>& parts) {
  ACCEL_ASSIGN(const std::vector<Era> eras, ReadEras(sql));
  if (std::ranges::any_of(eras, [](const Era& era) { return era.uuid.empty(); })) {
    return Invalid(
        "it names no host, so it cannot be told from a copy of another. Report it by "
        "itself. A state of an earlier release gets a host when acceld next starts on it");
  }
  for (std::string parent; const Era& era : eras) {
    const int64_t end_us = std::min(era.until_unix_s, INT64_MAX / kUsPerSecond) * kUsPerSecond;
    parts.push_back({&state, era, std::exchange(parent, era.uuid),
                     std::min(CoveredUntilUs(state.records), end_us)});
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
          {0, PeriodStart(part.reach_unix_us / kUsPerSecond, kQuarterSeconds) - kQuarterSeconds});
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
  ACCEL_ASSIGN(const int64_t next, NextStart(slice.start));
  if (next < slice.end) slice.end = std::min(slice.end, next + 4 * kDaySeconds);
  for (const Part& part : parts_) {
    for (Period left = part.Within(slice); part.books && left.start < left.end;) {
      ACCEL_ASSIGN(left.start, part.books->Read(left, period, lines));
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
