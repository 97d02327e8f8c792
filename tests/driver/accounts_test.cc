#include <random>

#include "driver/energy/energy_split.h"
#include "driver/ledger/job_table.h"
#include "tests/support/files.h"

namespace accelstat {
namespace {

using JobEnergy = std::map<std::string, uint64_t>;

// One second, in which the meter moves by `energy_uj`.
JobEnergy SplitSecond(EnergySplit& split, uint64_t energy_uj, const JobEnergy& busy_us) {
  Report report{
      .condition = {.bases = {.time = Basis::kMeasured}},
      .meter = MeterSpan{.energy_uj = energy_uj, .span_ns = 1'000'000'000, .idle_uw = 8'000'000}};
  for (const auto& [job, time_us] : busy_us) report.ChargeTo({1, job}, time_us);
  split.Split(report);
  JobEnergy parts;
  for (const auto& [account, amount] : report.usage) {
    if (amount.energy_uj > 0) parts[account.job] += amount.energy_uj;
  }
  return parts;
}

TEST(EnergySplit, SetsIdleTimeApartAndSharesTheRestByBusyTime) {
  EnergySplit split;
  EXPECT_EQ(SplitSecond(split, 8'000'000, {}), (JobEnergy{{"(idle)", 8'000'000}}));
  // 0.6 s idle at 8 W. The other 40 J go 3 to 1.
  EXPECT_EQ(SplitSecond(split, 44'800'000, {{"a", 300'000}, {"b", 100'000}}),
            (JobEnergy{{"(idle)", 4'800'000}, {"a", 30'000'000}, {"b", 10'000'000}}));
}

TEST(EnergySplit, TimeWaitsForAMeterThatMovesSeldom) {
  EnergySplit split;
  EXPECT_EQ(SplitSecond(split, 0, {{"a", 750'000}}), JobEnergy());
  EXPECT_EQ(SplitSecond(split, 400, {{"b", 250'000}}), (JobEnergy{{"a", 300}, {"b", 100}}));
}

TEST(EnergySplit, ADeviceThatGivesNoTimeIsNotCalledIdle) {
  Report report{.meter = MeterSpan{70, 1000}};
  EnergySplit().Split(report);
  ASSERT_EQ(report.usage.size(), 1u);
  EXPECT_EQ(report.usage[0].account, (Account{-1, "(unattributed)"}));
  EXPECT_EQ(report.usage[0].amount, (Amount{0, 70}));
}

TEST(EnergySplit, ThePartsAlwaysAddUpToTheMeter) {
  std::mt19937_64 random(3);
  EnergySplit split;
  for (int round = 0; round < 2000; ++round) {
    JobEnergy busy_us;
    for (uint64_t i = random() % 5; i > 0; --i)
      busy_us[std::string(random() % 4, 'j')] = random() % 900'000;
    const uint64_t meter_uj = random() >> (8 + random() % 56);
    uint64_t sum_uj = 0;
    for (const auto& [job, part_uj] : SplitSecond(split, meter_uj, busy_us)) sum_uj += part_uj;
    ASSERT_EQ(sum_uj, meter_uj);
  }
}

TEST(JobTable, StaysBoundedAndExactAndKeepsAJobThatIsStillRunning) {
  JobTable table;
  for (int i = 0; i < 10'000; ++i) {
    table.Add({{1, "slurm:" + std::to_string(i)}, {3, 5}});
    table.Add({{2, "unit:long"}, {1, 1}});
  }
  EXPECT_LE(table.size(), kMaxJobs);
  const std::vector<Usage> rows = table.ShownTo({.admin = true});
  Amount sum;
  for (const Usage& row : rows) sum += row.amount;
  EXPECT_EQ(sum, (Amount{40'000, 60'000}));
  EXPECT_EQ(rows.front().account.job, "(others)");
  EXPECT_EQ(rows.back().amount, (Amount{10'000, 10'000}));
}

TEST(JobTable, AUidWithEndlessJobsLosesItsOwnRowsAndNotThoseOfOthers) {
  JobTable table;
  for (int uid = 100; uid < 2100; ++uid) table.Add({{uid, "slurm:1"}, {7}});
  for (int i = 0; i < 50'000; ++i) table.Add({{1, "unit:" + std::to_string(i)}, {3}});
  std::map<int32_t, uint64_t> time_us;
  for (const auto& [account, amount] : table.ShownTo({.admin = true})) {
    time_us[account.uid] += amount.time_us;
    if (account.uid != 1) {
      EXPECT_EQ(account.job, "slurm:1");
    }
  }
  EXPECT_EQ(time_us.size(), 2001u);
  EXPECT_EQ(time_us[1], 150'000u);
}

}  // namespace
}  // namespace accelstat
