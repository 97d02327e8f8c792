#include <random>

#include "driver/sources/replay/replay_source.h"
#include "tests/daemon/store/test_history.h"

namespace accelstat {
namespace {

using accel::v1::HistoryRequest;

constexpr int64_t kDay = 86'400;

TEST(History, AnyRangeSumsWhatHappenedInItAfterMerging) {
  std::mt19937_64 random(1);
  const auto below = [&](int64_t n) {
    return std::uniform_int_distribution<int64_t>(0, n - 1)(random);
  };
  TestHistory history(200'000);  // Small, so that all lengths of period are used.
  std::vector<std::tuple<int64_t, uint32_t, int32_t, uint64_t>> events;
  for (int64_t now = kMarch2025 + 3600; now < kMarch2025 + 120 * kDay; now += below(1200) - 100) {
    const auto& [when, device, uid, time_us] =
        events.emplace_back(now, below(2), below(5) - 2, below(1'000'000) + 1);
    history.Add(when, {uid}, time_us, device);
  }
  // The last batch may have had all minutes merged. That frees room, so the next does not.
  history.Flush();
  for (int64_t when = kMarch2025 + 120 * kDay - 120; when < kMarch2025 + 120 * kDay; when += 60) {
    events.emplace_back(when, 0, 1, 5);
    history.Add(when, {1}, 5);
    history.Flush();
  }
  for (const int64_t seconds : {int64_t{60}, int64_t{900}, kDay}) {
    EXPECT_GT(history.CountRows(fmt::format("seconds = {}", seconds)), 0) << seconds;
  }

  for (int round = 0; round < 100; ++round) {
    HistoryRequest request;
    request.set_since_unix_s(kMarch2025 + 120 * kDay - below(round % 2 ? 120 * kDay : 3 * kDay));
    request.set_until_unix_s(request.since_unix_s() + 1 + below(2 * kDay));
    request.set_by(static_cast<HistoryRequest::Period>(below(4)));
    request.set_all_devices(below(2) == 0);
    if (below(3) == 0) request.set_uid(-1);
    const accel::v1::History answer = Must(history.Ask(request));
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
void AddMinutes(TestHistory& history, int64_t from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) history.Add(from + 60 * i, {1}, 1);
  history.Flush();
}

TEST(History, AdjacentRangesAddUpToTheWhole) {
  TestHistory history(150'000);
  AddMinutes(history, kMarch2025, 45 * 1440);
  std::mt19937_64 random(2);
  for (int round = 0; round < 10; ++round) {
    // Cuts among the days, the quarters and the minutes.
    std::set<int64_t> cuts;
    for (const int64_t day : {0, 1, 35, 35, 44, 44}) {
      cuts.insert(kMarch2025 + day * kDay + static_cast<int64_t>(random() % kDay));
    }
    uint64_t sum = 0;
    HistoryRequest request;
    const auto ask = [&] {
      request.set_by(static_cast<HistoryRequest::Period>(random() % 4));
      sum += TimesOfHistory(Must(history.Ask(request)))[1];
    };
    for (const int64_t cut : cuts) {
      request.set_until_unix_s(cut);
      ask();
      request.set_since_unix_s(cut);
    }
    request.clear_until_unix_s();
    ask();
    EXPECT_EQ(sum, 45u * 1440);
  }
}

TEST(History, KeepsTwoDaysOfMinutesAndThenQuartersThroughJumpsOfTheClock) {
  TestHistory history;
  const auto has = [&](int64_t seconds, int64_t start) {
    return history.CountRows(fmt::format("seconds = {} AND start_unix_s = {}", seconds, start)) > 0;
  };
  const auto expect_detail_before = [&](int64_t now) {
    EXPECT_TRUE(has(60, now - 60));
    EXPECT_TRUE(has(60, now - 2 * kDay));
    EXPECT_FALSE(has(60, now - 3 * kDay));
    EXPECT_TRUE(has(900, now - 3 * kDay));
    EXPECT_TRUE(has(900, kMarch2025));
  };
  const int64_t now = kMarch2025 + 10 * kDay;
  AddMinutes(history, kMarch2025, 10 * 1440);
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

TEST(History, MergesDuringABillUpsetNothing) {
  TestHistory history;
  UidTimes expected;
  for (int32_t uid = 0; uid < 30'000; ++uid) {
    history.Add(kMarch2025 + uid / 1000 * 60, {uid}, 1);
    if (uid >= 2000 && uid < 28'000) expected[uid] = 1;
  }
  HistoryRequest request;
  request.set_by(HistoryRequest::MINUTE);
  request.set_since_unix_s(kMarch2025 + 2 * 60);
  request.set_until_unix_s(kMarch2025 + 28 * 60);
  {
    Bill bill = history.Begin(request);
    int pages = 0;
    const auto make_those_minutes_old = [&] {
      if (++pages == 2) AddMinutes(history, kMarch2025 + kDay, 3 * 1440);
    };
    EXPECT_EQ(TimesOfHistory(Must(WholeBill(bill, make_those_minutes_old))), expected);
  }
  AddMinutes(history, kMarch2025 + 4 * kDay, 60);
  EXPECT_EQ(history.CountRows("seconds = 900 AND uid > 1"), 29'998);
}

TEST(History, InMemoryItIsBoundedAndKeepsTheSum) {
  TestHistory history(100'000);
  for (int32_t i = 0; i < 50'000; ++i) history.Add(kMarch2025 + i * 20, {1000 + i, "slurm:1"}, 3);
  EXPECT_LT(history.CountRows("1"), 100'000 / 20);
  const UidTimes times = TimesOfHistory(Must(history.Ask()));
  uint64_t sum = 0;
  for (const auto& [uid, time_us] : times) sum += time_us;
  EXPECT_EQ(sum, 50'000u * 3);
  EXPECT_GT(times.at(kOverflowUid), 0u);
}

TEST(History, LeavesOutAClusterThatTheChipLacks) {
  Report report{.firmware = {{.charges = {{1, 999, 10}, {2, 226000, 20, 1}, {5, 226000, 90}}}}};
  report.AddJoblessTime(Janeiro().clusters);
  TestHistory history;
  history.Add(report);
  EXPECT_EQ(TimesOfHistory(Must(history.Ask())), (UidTimes{{1, 10}, {5, 90}}));
}

TEST(History, UsageIsBookedToWhenItHappened) {
  TestHistory history;
  // A reading after a pause, which covers the last 90 s of February and the first 30 s of March.
  history.Add({.covers = {(kMarch2025 - 90) * kUsPerSecond, (kMarch2025 + 30) * kUsPerSecond},
               .usage = {{{7}, {1200}}}});
  HistoryRequest request;
  request.set_by(HistoryRequest::MINUTE);
  std::map<int64_t, uint64_t> minutes;
  const accel::v1::History answer = Must(history.Ask(request));
  for (const auto& row : answer.rows()) minutes[row.start_unix_s() - kMarch2025] = row.time_us();
  EXPECT_EQ(minutes, (std::map<int64_t, uint64_t>{{-120, 300}, {-60, 600}, {0, 300}}));

  // However it is cut, no microsecond is lost.
  history.Add({.covers = {12'345, 40 * kDay * kUsPerSecond + 6}, .usage = {{{8}, {1'000'003}}}});
  EXPECT_EQ(TimesOfHistory(Must(history.Ask()))[8], 1'000'003u);
}

TEST(History, AGapBeforeAStartWithTheClockBehindEndsWhenTheClockIsRight) {
  struct Gaps : Tap {
    void OnReport(const Report& report) override {
      if (report.gap) last = report.gap->time;
    }
    Interval last;
  };
  ReplaySource source({}, std::make_shared<Tape>(), std::nullopt);
  Device device({}, source, [](Clock::time_point) {});
  const auto gaps = std::make_shared<Gaps>();
  device.AddTap(gaps);
  device.Restore(device.ledger(), {.until_us = 5000});
  device.OnReport({.covers = {0, 10}, .gap = Gap{gap::kDown}});
  device.OnReport({.covers = {10, 20}});
  device.OnReport({.covers = {8990, 9000}});
  EXPECT_EQ(std::pair(gaps->last.start_us, gaps->last.end_us), std::pair(5000L, 9000L));
}

TEST(History, GapsOfOneCauseThatTouchAreOneRow) {
  TestHistory history;
  for (const int64_t second : {0, 1, 2, 3, 10}) {
    const Interval time{(kMarch2025 + second) * kUsPerSecond,
                        (kMarch2025 + second + 1) * kUsPerSecond};
    history.Add(
        {.covers = time, .gap = Gap{second == 3 ? gap::kStalled : gap::kOverflow, true, time}});
  }
  EXPECT_EQ(history.CountRows("true", "gaps"), 3);
  // A row includes the second in which its gap ends.
  EXPECT_EQ(history.CountRows("end_unix_s - start_unix_s = 4 AND cause = 'overflow'", "gaps"), 1);
}

TEST(History, AUidThatHopsBetweenScopesLosesOnlyItsOwnDetail) {
  TestHistory history;
  for (int32_t uid = 1; uid < 200; ++uid) history.Add(kMarch2025 - 3000, {uid, "slurm:1"}, 5);
  HistoryRequest february;
  february.set_by(HistoryRequest::MONTH);
  february.set_tz("Europe/Berlin");
  february.set_per_job(true);
  february.set_until_unix_s(kMarch2025);
  const std::string before = Must(history.Ask(february)).DebugString();

  const int64_t now = kMarch2025 + 200 * kDay;
  for (int hop = 0; hop < 40'000; ++hop) {
    history.Add(now + hop / 500, {666, fmt::format("unit:{:n>240}.scope", hop)}, 2);
  }
  history.Add(now + 80, {7, "slurm:2"}, 9);
  EXPECT_EQ(Must(history.Ask(february)).DebugString(), before);

  HistoryRequest today;
  today.set_per_job(true);
  today.set_since_unix_s(now);
  const accel::v1::History answer = Must(history.Ask(today));
  EXPECT_EQ(TimesOfHistory(answer), (UidTimes{{7, 9}, {666, 80'000}}));
  EXPECT_EQ(answer.rows(0).job(), "slurm:2");
  EXPECT_EQ(answer.rows(1).job(), "(others)");
  // A name of 251 bytes costs 8 of the share of 32,768.
  EXPECT_EQ(answer.rows_size(), 2 + 32'768 / 8);

  history.Add(now + kDay, {666, "unit:tomorrow.scope"}, 1);
  today.set_since_unix_s(now + kDay);
  EXPECT_EQ(Must(history.Ask(today)).rows(0).job(), "unit:tomorrow.scope");
}

TEST(JobSeries, AUidWithEveryPlaceGivesOneUpAndTheSumStaysExact) {
  JobSeries series(500, Ledger(Janeiro()));
  const auto add = [&series](int32_t uid, int job) {
    series.Add({.usage = {{{uid, fmt::format("container:{}", job)}, {1}}}}, kMarch2025);
  };
  for (int job = 0; job < 600; ++job) add(666, job);
  for (int job = 0; job < 3; ++job) add(7, job);
  for (int job = 600; job < 700; ++job) add(666, job);
  std::map<int32_t, int> places;
  uint64_t sum_us = series.overflow().time_us + series.retired().time_us;
  for (const JobSeries::Series& each : series.series()) {
    ++places[each.account.uid];
    sum_us += each.amount.time_us;
  }
  EXPECT_EQ(places, (std::map<int32_t, int>{{7, 3}, {666, 497}}));
  EXPECT_EQ(sum_us, 703u);
}

TEST(History, RefusesImpossibleRequests) {
  TestHistory history;
  HistoryRequest request;
  request.set_until_unix_s(INT64_MAX);
  EXPECT_THAT(ErrorOf(history.Ask(request)), HasSubstr("years 1970 to 9999"));
  request.set_until_unix_s(0);
  EXPECT_THAT(ErrorOf(history.Ask(request)), HasSubstr("range is empty"));
  request.clear_until_unix_s();
  request.set_tz("../../../etc/localtime");
  EXPECT_THAT(ErrorOf(history.Ask(request)), HasSubstr("not a time zone"));
  request.add_zone();
  EXPECT_THAT(ErrorOf(history.Ask(request)), HasSubstr("by its name"));
  request.set_by(static_cast<HistoryRequest::Period>(9));
  EXPECT_THAT(ErrorOf(history.Ask(request)), HasSubstr("period 9"));
}

}  // namespace
}  // namespace accelstat
