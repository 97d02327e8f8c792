// Labels and prices in a bill, with no daemon.
#include <rapidcheck/gtest.h>

#include "tests/daemon/store/test_history.h"
#include "tools/accelctl/history/prices.h"

namespace accelstat {
namespace {

using accel::v1::HistoryRequest;
using accel::v1::HistoryRow;

Report HeldFor(int64_t from_s, int64_t seconds, const Account& account, uint64_t busy_us = 0,
               uint64_t energy_uj = 0) {
  const auto held_us = static_cast<uint64_t>(seconds * kUsPerSecond);
  return {.covers = {(kMarch2025 + from_s) * kUsPerSecond,
                     (kMarch2025 + from_s + seconds) * kUsPerSecond},
          .condition = {.bases = {Basis::kMeasured, Basis::kMeasured}},
          .usage = {{account, {busy_us, energy_uj, held_us, held_us}}},
          .tells_held = true};
}

LabelChange LabelOf(const std::string& job, const std::string& account, int64_t from_s,
                    const std::string& id = "") {
  LabelChange change{job, {}, LabelChange::kFromNow, kMarch2025 + from_s};
  change.labels.set_account(account);
  change.labels.set_id(id);
  return change;
}

HistoryRequest PricedAt(uint64_t held_hour, uint64_t busy_hour = 0, uint64_t kwh = 0) {
  HistoryRequest request;
  request.set_all_devices(true);
  request.mutable_prices()->set_decimals(2);
  accel::v1::Prices::Price& price = *request.mutable_prices()->add_prices();
  price.set_held_hour(held_hour);
  price.set_busy_hour(busy_hour);
  price.set_kwh(kwh);
  return request;
}

template <typename Field>
auto Column(TestHistory& history, const HistoryRequest& request, Field field) {
  std::vector<std::decay_t<std::invoke_result_t<Field, HistoryRow>>> values;
  const accel::v1::History answer = Must(history.Ask(request));
  for (const HistoryRow& row : answer.rows()) values.push_back(std::invoke(field, row));
  return values;
}

using testing::ElementsAre;

TEST(Cost, IsTheSumOfThreeRatesAndLinesAddUpToTheRoundedTotal) {
  TestHistory history;
  history.Add(HeldFor(0, 5400, {1}, 1'800'000'000, 7'200'000'000'000));
  // 1.5 h x 2.40 + 0.5 h x 1.00 + 2 kWh x 0.30
  EXPECT_THAT(Column(history, PricedAt(2'400'000, 1'000'000, 300'000), &HistoryRow::cost),
              ElementsAre(470));
  TestHistory thirds;
  for (const int32_t uid : {1, 2, 3}) thirds.Add(HeldFor(int64_t{uid} * 1200, 1200, {uid}));
  EXPECT_THAT(Column(thirds, PricedAt(1'000'000), &HistoryRow::cost), ElementsAre(33, 34, 33));
}

TEST(Cost, UsageWithNoPriceIsAnErrorAndOldUsageCountsAsHeldWhileBusy) {
  TestHistory history;
  history.Add(kMarch2025, {1}, 3'600'000'000);
  history.Add(HeldFor(7200, 3600, {1}));
  HistoryRequest request = PricedAt(5'000'000);
  request.mutable_prices()->mutable_prices(0)->set_since_unix_s(kMarch2025 + 9000);
  EXPECT_THAT(ErrorOf(history.Ask(request)), HasSubstr("no price matches the usage of accel0"));
  request.mutable_prices()->add_prices()->set_held_hour(1'000'000);
  EXPECT_THAT(Column(history, request, &HistoryRow::cost), ElementsAre(100 + 50 + 250));
}

TEST(Cost, WhatADeviceDidNotMeasureIsNotFree) {
  TestHistory history;
  Report on_mig = HeldFor(0, 3600, {1});
  on_mig.condition.bases = {};
  history.Add(on_mig);
  EXPECT_THAT(ErrorOf(history.Ask(PricedAt(0, 1, 1))), HasSubstr("did not measure"));
  EXPECT_THAT(Column(history, PricedAt(1'000'000, 1, 1), &HistoryRow::cost), ElementsAre(100));
  EXPECT_THAT(Column(history, PricedAt(0), &HistoryRow::cost), ElementsAre(0));
}

TEST(Retention, MinutesOfHoldingAreMergedInTimeButPushOutNoMinuteOfWork) {
  TestHistory history;
  history.Add(kMarch2025, {1}, 5);
  for (int64_t day = 0; day < 4; ++day) history.Add(HeldFor(day * 86'400, 86'400, {1}));
  // The first quarter, and the last 49 hours.
  EXPECT_EQ(history.CountRows("seconds = 60"), 15 + 49 * 60);
  EXPECT_THAT(Column(history, {}, &HistoryRow::held_us), ElementsAre(4 * 86'400 * kUsPerSecond));
}

TEST(Labels, AnIdThatIsUsedAgainAndAGroupThatChangesLeaveThePastAlone) {
  TestHistory history;
  for (const auto& [name, from_s] : {std::pair("old", 0), {"new", 86'400}}) {
    history.Label(LabelOf("slurm:1", name, from_s));
    LabelChange user{UserSubject(7), {}, LabelChange::kFromNow, kMarch2025 + from_s};
    user.labels.set_group(name);
    history.Label(user);
    history.Add(HeldFor(from_s, from_s == 0 ? 10 : 20, {7, "slurm:1"}));
  }
  for (const auto per : {HistoryRequest::ACCOUNT, HistoryRequest::GROUP}) {
    HistoryRequest request;
    request.add_per(per);
    EXPECT_THAT(Column(history, request, &HistoryRow::held_us),
                ElementsAre(20'000'000, 10'000'000));
  }
}

TEST(Labels, AnArraysIdMeansAllOfItsTasks) {
  TestHistory history;
  for (const auto& [job, id] : {std::pair("slurm:7", "6_1"),
                                {"slurm:8", "6_10"},
                                {"slurm:6", "6_11"},
                                {"slurm:61", "61"}}) {
    history.Label(LabelOf(job, "a", 0, id));
    history.Add(HeldFor(0, 1, {1, job}));
  }
  HistoryRequest request;
  const auto jobs = [&](const char* name) {
    request.set_job(name);
    return Column(history, request, &HistoryRow::job);
  };
  EXPECT_THAT(jobs("slurm:6"), ElementsAre("slurm:6", "slurm:7", "slurm:8"));
  EXPECT_THAT(jobs("6_1"), ElementsAre("slurm:7"));
  EXPECT_THAT(jobs("slurm:8"), ElementsAre("slurm:8"));
}

TEST(Labels, NoNameThatAUserMakesUpLeadsToAnothersAccount) {
  TestHistory history;
  for (const char* job : {"slurm:1", "container:a"}) {
    LabelChange label = LabelOf(job, "physics", 0);
    label.labels.set_owner(5);
    label.labels.set_runs_as(5);
    history.Label(label);
  }
  for (const Account& account :
       {Account{0, "container:a"}, {6, "container:a", true}, {7, "slurm:1"}})
    history.Add(HeldFor(0, 1, account));
  EXPECT_THAT(Column(history, {}, &HistoryRow::payer), ElementsAre("physics", "6", "7"));
  EXPECT_THAT(Column(history, {}, &HistoryRow::uid), ElementsAre(5, 6, 7));
}

RC_GTEST_PROP(Cost, NoGroupingOrCutChangesTheTotal, ()) {
  const uint64_t held_hour = *rc::gen::inRange<uint64_t>(0, 9'999'999),
                 busy_hour = *rc::gen::inRange<uint64_t>(0, 9'999'999);
  TestHistory history;
  __uint128_t exact = 0;  // In millionths of the currency, times microseconds an hour.
  for (int left = *rc::gen::inRange(1, 8); left > 0; --left) {
    const std::string job = fmt::format("slurm:{}", *rc::gen::inRange(0, 4));
    const int64_t from_s = *rc::gen::inRange<int64_t>(0, 200'000),
                  seconds = *rc::gen::inRange<int64_t>(1, 900);
    const uint64_t busy_us = *rc::gen::inRange<uint64_t>(0, 999'999'999);
    history.Label(LabelOf(job, std::to_string(left % 3), from_s));
    history.Add(HeldFor(from_s, seconds, {*rc::gen::inRange(0, 3), job}, busy_us),
                *rc::gen::inRange(0u, 2u));
    exact += __uint128_t{held_hour} * static_cast<uint64_t>(seconds * kUsPerSecond) +
             __uint128_t{busy_hour} * busy_us;
  }
  const auto cents = static_cast<uint64_t>((exact + 18'000'000'000'000) / 36'000'000'000'000);
  const auto sum = [&](const HistoryRequest& request, auto field) {
    const std::vector<uint64_t> values = Column(history, request, field);
    return std::accumulate(values.begin(), values.end(), uint64_t{0});
  };
  HistoryRequest request = PricedAt(held_hour, busy_hour);
  for (int per = 0; per < HistoryRequest::Per_ARRAYSIZE; ++per) {
    if (*rc::gen::arbitrary<bool>()) request.add_per(static_cast<HistoryRequest::Per>(per));
  }
  request.set_by(static_cast<HistoryRequest::Period>(*rc::gen::inRange(0, 5)));
  RC_ASSERT(sum(request, &HistoryRow::cost) == cents);

  HistoryRequest before = PricedAt(held_hour, busy_hour), after = before;
  before.add_per(HistoryRequest::HOST);
  after.add_per(HistoryRequest::HOST);
  before.set_until_unix_s(kMarch2025 + *rc::gen::inRange<int64_t>(0, 200'000));
  after.set_since_unix_s(before.until_unix_s());
  // Each half is rounded down to a millionth.
  RC_ASSERT(static_cast<uint64_t>(exact / 3'600'000'000) -
                sum(before, &HistoryRow::cost_millionths) -
                sum(after, &HistoryRow::cost_millionths) <=
            1u);
}

TEST(PriceFile, VersionOneIsReadExactly) {
  const PriceList list =
      Must(ReadPrices(SourcePath("tests/data/prices/v1.toml"), absl::FixedTimeZone(3600)));
  const auto& first = list.prices.prices(0);
  EXPECT_EQ(std::tuple(first.held_hour(), first.busy_hour(), first.kwh()),
            std::tuple(3'100'000, 250'000, 317'500));
  EXPECT_EQ(first.since_unix_s(), 1'767'225'600 - 3600);  // date -ud 2026-01-01 +%s
  EXPECT_EQ(list.prices.prices(1).co2_grams_per_kwh(), 380);
  EXPECT_EQ(list.prices.payers().at("1"), "operations");
  EXPECT_EQ(list.Money(5), "0.05");
}

TEST(PriceFile, AMistakeIsNamedWithItsPlace) {
  const TempDir dir;
  const std::map<std::string, std::string> cases = {
      {"[[price]]\nheld_hour = -1", ":3:13: held_hour: expected a number from 0"},
      {"[[price]]\nheld_hour = 0.0000001", "at most 6 decimals"},
      {"[[price]]\nheld_hours = 1", "did you mean 'held_hour'"},
      {"[[price]]\ndevice = 'a'", "held_hour"},
      {"[[price]]\nkwh = 1\nsince = '2h'", "expected a date"},
      {"[[price]]\nkwh = 1\n[[price]]\nkwh = 2\nsince = 2026-01-01", "it can never count"},
      {"version = 2", "only version 1"},
      {"", "no [[price]]"}};
  for (const auto& [text, error] : cases) {
    EXPECT_THAT(ErrorOf(ReadPrices(dir.Write("p.toml", "currency = 'JPY'\n" + text), {})),
                HasSubstr(error))
        << text;
  }
  EXPECT_EQ(
      Must(ReadPrices(dir.Write("p.toml", "currency = 'jpy'\n[[price]]\nkwh = 1"), {})).Money(5),
      "5");
}

}  // namespace
}  // namespace accelstat
