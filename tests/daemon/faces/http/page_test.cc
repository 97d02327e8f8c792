#include <random>

#include "daemon/faces/http/metrics_page.h"
#include "tests/daemon/faces/http/scrape.h"
#include "tests/driver/fed_device.h"
#include "tests/driver/ingest.h"
#include "tests/driver/toy_source.h"

namespace accelstat {
namespace {

class Page : public testing::Test {
 protected:
  void Ingest(const std::vector<Record>& records) { device_.OnReport(ReportOf(records)); }
  void Use(int32_t uid, uint32_t us) { Ingest({TpuUsageRecord(uid, 845'000, us)}); }
  MetricsPage WithLimit(uint32_t limit) { return MetricsPage(std::vector{&device_}, limit); }

  FedDevice fed_{Rio()};
  Device& device_ = fed_.device;
};

TEST_F(Page, UsesBaseUnitsAndLosesNoDigit) {
  Ingest({{RecordType::kActivity, 0, 7},
          {RecordType::kActivity, 1, 100},
          {RecordType::kCounter, 0, 5},
          {RecordType::kCounter, 0, 6, 2},
          {RecordType::kCounter, 2, 30, 1},
          {RecordType::kCounter, 8, UINT64_MAX, 2},
          {RecordType::kCounter, 9, 1},
          {RecordType::kWatermark, 4, 2'500'000},
          {RecordType::kActivity, 0, 101},
          {RecordType::kFrequency, 845'000},
          TpuUsageRecord(-5, 845'000, 123'456)});
  Samples samples = ParseSamples(WithLimit(10).Render(true));
  const Samples expected = {
      {R"(accel_device_utilization_ratio{device="0"})", "0.07"},
      {R"(accel_tpu_utilization_ratio{device="0"})", "1"},
      {R"(accel_tpu_active_cycles_total{device="0"})", "11"},
      {R"(accel_inference_total{device="0",cluster="1"})", "30"},
      {R"(accel_hardware_ctx_save_time_seconds_total{device="0",cluster="2"})",
       "18446744073709.551615"},
      {R"(accel_scalar_fence_wait_time_seconds_total{device="0",cluster="0"})", "0.000001"},
      {R"(accel_suspend_time_max_seconds{device="0"})", "2.5"},
      {R"(accel_rejected_total{device="0",reason="record_bad_utilization"})", "1"},
      {R"(accel_uid_time_seconds_total{device="0",uid="-5"})", "0.123456"},
      {R"(accel_uid_time_seconds_total{device="0",uid="overflow"})", "0"},
      {R"(accel_frequency_time_seconds_total{device="0",frequency_hertz="845000000"})", "0.123456"},
      {R"(accel_memory_size_bytes{device="0",pool="l1_small"})", "2097152"},  // 64 x 32 KiB
      {"accel_state_failing", "1"}};
  for (const auto& [series, value] : expected) EXPECT_EQ(samples[series], value) << series;
}

TEST_F(Page, LeavesOutWhatASourceLacks) {
  ToySource toy;
  Device device({.index = 1}, toy, [](Clock::time_point) {});
  device.sampler().Sample();
  const std::string alone = MetricsPage(std::vector{&device}, 10).Render();
  EXPECT_EQ(ParseSamples(alone).at(R"(accel_inference_total{device="1",cluster="0"})"), "1");
  const std::string both = MetricsPage(std::vector{&device_, &device}, 10).Render();
  for (const std::string family : {"accel_tpu_active_cycles_total", "accel_memory_size_bytes",
                                   "accel_simulation_lag_seconds"}) {
    EXPECT_THAT(alone, testing::Not(HasSubstr(family + "{")));
    EXPECT_THAT(both, HasSubstr(family + R"({device="0")"));
    EXPECT_THAT(both, testing::Not(HasSubstr(family + R"({device="1")")));
  }
}

TEST_F(Page, EscapesLabels) { EXPECT_EQ(ExtraLabel("v", "a\"b\\c\nd"), R"(,v="a\"b\\c\nd")"); }

TEST_F(Page, TheBusiestNewcomersGetThePlacesAndKeepThem) {
  MetricsPage page = WithLimit(2);
  Use(1, 10), Use(2, 30), Use(3, 20);
  page.Render();
  Use(1, 1000);
  EXPECT_EQ(UidSeriesTimes(ParseSamples(page.Render())),
            (std::map<std::string, uint64_t>{{"2", 30}, {"3", 20}, {"overflow", 1010}}));
}

TEST_F(Page, AnEvictedUidKeepsItsTimeAndGoesOnFromThere) {
  device_.ledger() = Ledger(Rio(), 4);
  MetricsPage page = WithLimit(1);
  Use(1, 100);
  page.Render();
  for (int32_t uid = 10; uid < 20; ++uid) Use(uid, 1);
  EXPECT_EQ(UidSeriesTimes(ParseSamples(page.Render()))["1"], 100u);
  Use(1, 150);
  EXPECT_EQ(UidSeriesTimes(ParseSamples(page.Render())),
            (std::map<std::string, uint64_t>{{"1", 250}, {"overflow", 10}}));
}

TEST_F(Page, TenThousandChurningUidsKeepTheSumAndNothingFalls) {
  for (const auto& [table, limit] :
       {std::pair{kMaxUids, 200u}, {300u, 200u}, {16u, 200u}, {300u, 0u}}) {
    device_.ledger() = Ledger(Rio(), table);
    MetricsPage page = WithLimit(limit);
    std::mt19937 random(1);
    std::map<std::string, uint64_t> used, before;
    uint64_t total = 0;
    for (int32_t fresh = 0; fresh < 10'000;) {
      for (int i = 0; i < 125; ++i) {
        for (const int32_t uid : {fresh++, static_cast<int32_t>(random() % 300)}) {
          const auto us = static_cast<uint32_t>(random() % 5000);
          Use(uid, us);
          used[std::to_string(uid)] += us;
          total += us;
        }
      }
      if (random() % 8 == 0) device_.ledger().ClearUids();
      auto now = UidSeriesTimes(ParseSamples(page.Render()));
      ASSERT_LE(now.size(), limit + 1);
      uint64_t sum = 0;
      for (const auto& [uid, us] : now) {
        sum += us;
        if (uid == "overflow") continue;
        ASSERT_TRUE(table == kMaxUids ? us == used[uid] : us <= used[uid]) << uid;
      }
      ASSERT_EQ(sum, total);
      for (const auto& [uid, us] : before) ASSERT_GE(now.at(uid), us) << uid;
      before = now;
    }
    EXPECT_EQ(before.size(), limit + 1);
    EXPECT_EQ(device_.ledger().evicted_uids() > 0, table != kMaxUids);
  }
}

}  // namespace
}  // namespace accelstat
