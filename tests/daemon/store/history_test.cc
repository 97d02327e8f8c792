#include <random>
#include <set>

#include "daemon/store/history_query.h"
#include "tests/daemon/store/uid_times.h"

namespace accelstat {
namespace {

using accel::v1::HistoryRequest;
constexpr int64_t kMarch2025 = 1'740'787'200, kDay = 86'400;

void AddTime(History& history, uint32_t slot, int64_t unix_s, int32_t uid, uint64_t time_us) {
  history.Add(slot, unix_s, {.charges = {{uid, 0, time_us}}});
}

absl::StatusOr<accel::v1::History> Ask(History& history, const HistoryRequest& request = {}) {
  const SlotChoice slots =
      request.all_devices() ? SlotChoice{.simulated = true} : SlotChoice{.only = 0};
  HistoryQuery query(history.buckets(), slots, request, kMarch2025);
  for (;;) {
    if (auto answer = query.Step()) return *answer;
  }
}

TEST(History, AnyRangeSumsWhatHappenedInItAfterRollingUp) {
  std::mt19937_64 random(1);
  const auto below = [&](int64_t n) {
    return std::uniform_int_distribution<int64_t>(0, n - 1)(random);
  };
  History history(1000);  // Small, so that all lengths of period are used.
  std::vector<std::tuple<int64_t, uint32_t, int32_t, uint64_t>> events;
  for (int64_t now = kMarch2025 + 3600; now < kMarch2025 + 120 * kDay; now += below(1200) - 100) {
    const auto& [when, device, uid, time_us] =
        events.emplace_back(now, below(2), below(5) - 2, below(1'000'000) + 1);
    AddTime(history, device, when, uid, time_us);
  }
  for (const int64_t seconds : kPeriodSeconds) {
    EXPECT_TRUE(std::any_of(history.buckets().begin(), history.buckets().end(),
                            [&](const auto& entry) { return entry.first.seconds == seconds; }));
  }

  for (int round = 0; round < 100; ++round) {
    HistoryRequest request;
    request.set_since_unix_s(kMarch2025 + 120 * kDay - below(round % 2 ? 120 * kDay : 3 * kDay));
    request.set_until_unix_s(request.since_unix_s() + 1 + below(2 * kDay));
    request.set_by(static_cast<HistoryRequest::Period>(below(4)));
    request.set_all_devices(below(2) == 0);
    if (below(3) == 0) request.set_uid(-1);
    const accel::v1::History answer = Must(Ask(history, request));
    EXPECT_LE(answer.since_unix_s(), request.since_unix_s());
    EXPECT_GT(answer.since_unix_s(), request.since_unix_s() - kDay);
    EXPECT_LE(answer.until_unix_s(), request.until_unix_s());
    EXPECT_GT(answer.until_unix_s(), request.until_unix_s() - kDay);
    for (const auto& row : answer.rows()) {
      EXPECT_GE(row.start_unix_s(), answer.since_unix_s());
      EXPECT_LE(row.start_unix_s() + row.seconds(), answer.until_unix_s());
    }
    UidTimes expected;
    for (const auto& [when, device, uid, time_us] : events) {
      if (when >= answer.since_unix_s() && when < answer.until_unix_s() &&
          (device == 0 || request.all_devices()) && (uid == -1 || !request.has_uid())) {
        expected[uid] += time_us;
      }
    }
    EXPECT_EQ(TimesOfHistory(answer), expected) << request.DebugString();
  }
}

// One microsecond of uid 1 in each minute.
void AddMinutes(History& history, int64_t from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) AddTime(history, 0, from + 60 * i, 1, 1);
}

TEST(History, AdjacentRangesAddUpToTheWhole) {
  History history(100'000);
  AddMinutes(history, kMarch2025, 95 * 1440);
  std::mt19937_64 random(2);
  for (int round = 0; round < 10; ++round) {
    // Cuts among the days, the hours and the minutes.
    std::set<int64_t> cuts;
    for (const int64_t day : {0, 1, 50, 50, 94, 94}) {
      cuts.insert(kMarch2025 + day * kDay + static_cast<int64_t>(random() % kDay));
    }
    uint64_t sum = 0;
    HistoryRequest request;
    const auto ask = [&] {
      request.set_by(static_cast<HistoryRequest::Period>(random() % 4));
      sum += TimesOfHistory(Must(Ask(history, request)))[1];
    };
    for (const int64_t cut : cuts) {
      request.set_until_unix_s(cut);
      ask();
      request.set_since_unix_s(cut);
    }
    request.clear_until_unix_s();
    ask();
    EXPECT_EQ(sum, 95u * 1440);
  }
}

TEST(History, KeepsTwoDaysOfMinutesAndThenQuartersThroughJumpsOfTheClock) {
  History history(100'000);
  const auto expect_detail_before = [&](int64_t now) {
    EXPECT_TRUE(HasPeriod(history.buckets(), 60, now - 60));
    EXPECT_TRUE(HasPeriod(history.buckets(), 60, now - 2 * kDay));
    EXPECT_FALSE(HasPeriod(history.buckets(), 60, now - 3 * kDay));
    EXPECT_TRUE(HasPeriod(history.buckets(), 900, now - 3 * kDay));
    EXPECT_TRUE(HasPeriod(history.buckets(), 900, kMarch2025));
  };
  int64_t now = kMarch2025 + 100 * kDay;
  AddMinutes(history, kMarch2025, 100 * 1440);
  expect_detail_before(now);
  for (const int64_t wrong : {now + 3650 * kDay, int64_t{0}}) {
    AddMinutes(history, wrong, 10);
    expect_detail_before(now);
  }
  // A clock that was wrong for days leaves minutes in the future. They make way.
  AddMinutes(history, now + 3650 * kDay, 3 * 1440);
  AddMinutes(history, now, 2 * 1440);
  expect_detail_before(now + 2 * kDay);
}

TEST(History, UsageThatArrivesDuringAQueryUpsetsNothing) {
  History history(5000);
  for (int32_t i = 0; i < 5000; ++i) AddTime(history, 0, kMarch2025 + i / 100 * 60, i, 1);
  HistoryQuery query(history.buckets(), {.only = 0}, {}, kMarch2025);
  history.set_pinned(true);
  std::optional<absl::StatusOr<accel::v1::History>> answer;
  for (int64_t now = kMarch2025 + kDay; !(answer = query.Step()); now += 60) {
    for (int32_t uid = 0; uid < 2000; ++uid) AddTime(history, 0, now, uid, 1);
  }
  UidTimes expected;
  for (int32_t uid = 0; uid < 5000; ++uid) expected[uid] = 1;
  EXPECT_EQ(TimesOfHistory(Must(*answer)), expected);
}

TEST(History, ChurnIsBoundedAndKeepsTheSumAndTheHeavyUser) {
  History history(500);
  for (int32_t i = 0; i < 50'000; ++i) {
    AddTime(history, 0, kMarch2025 + i * 20, 1000 + i, 3);
    AddTime(history, 0, kMarch2025 + i * 20, 7, 100);
  }
  size_t rows = 0;
  for (const auto& [key, bucket] : history.buckets()) rows += bucket->size();
  EXPECT_LE(rows, (1 + 4 + 1 + 1) * 500u);
  const UidTimes times = TimesOfHistory(Must(Ask(history)));
  uint64_t sum = 0;
  for (const auto& [uid, time_us] : times) sum += time_us;
  EXPECT_EQ(sum, 50'000u * 103);
  EXPECT_EQ(times.at(7), 50'000u * 100);
  EXPECT_GT(times.at(kOverflowUid), 0u);
}

TEST(History, LeavesOutWhatTheLedgerRejects) {
  Ledger ledger(Janeiro());
  Report earlier{.charges = {{9, 226000, UINT64_MAX - 100}}};
  ledger.Add(earlier);
  Report report{.charges = {{1, 999, 10}, {2, 226000, 20, 1}, {4, 226000, 91}, {5, 226000, 90}}};
  ledger.Add(report);
  History history(100);
  history.Add(0, kMarch2025, report);
  EXPECT_EQ(TimesOfHistory(Must(Ask(history))), (UidTimes{{1, 10}, {5, 90}}));
}

TEST(History, RefusesTooManyRowsAndImpossibleRequests) {
  History history(1'000'000);
  for (int32_t i = 0; i < 251'000; ++i)
    AddTime(history, 0, kMarch2025 + i / 1000 * 60, i % 1000, 1);
  HistoryRequest request;
  request.set_by(HistoryRequest::MINUTE);
  EXPECT_THAT(ErrorOf(Ask(history, request)), HasSubstr("narrow it with --since"));
  request.set_by(HistoryRequest::HOUR);
  EXPECT_EQ(Must(Ask(history, request)).rows_size(), 5000);
  request.set_until_unix_s(INT64_MAX);
  EXPECT_THAT(ErrorOf(Ask(history, request)), HasSubstr("years 1970 to 9999"));
  request.set_until_unix_s(0);
  EXPECT_THAT(ErrorOf(Ask(history, request)), HasSubstr("range is empty"));
  request.clear_until_unix_s();
  request.set_by(static_cast<HistoryRequest::Period>(9));
  EXPECT_THAT(ErrorOf(Ask(history, request)), HasSubstr("period 9"));
}

}  // namespace
}  // namespace accelstat
