#include "tools/accelctl/top/rates.h"

#include <gtest/gtest.h>

#include <map>

namespace accelstat::top {
namespace {

// Two clusters, so that a millisecond holds 2,000 us.
Sample Feed(Rates& rates, uint64_t ms, const std::map<int32_t, uint64_t>& times_us,
            const std::string& status = "ok") {
  accel::v1::Snapshot snapshot;
  snapshot.mutable_device()->set_clusters(2);
  snapshot.mutable_device()->mutable_health()->set_simulated_time_ns(ms * 1'000'000);
  snapshot.mutable_device()->mutable_health()->set_status(status);
  for (const auto& [uid, time_us] : times_us) {
    accel::v1::UidUsage& usage = *snapshot.add_uids();
    usage.set_uid(uid);
    usage.add_time_us(time_us);
  }
  Sample sample;
  rates.Add(snapshot, {}, {}, sample);
  return sample;
}

TEST(TopRates, StandWhileTimeDoesAndFallToZeroInSuspend) {
  Rates rates;
  EXPECT_EQ(Feed(rates, 5, {{7, 100}}).users[0].share, Share());
  EXPECT_EQ(Feed(rates, 6, {{7, 600}}).users[0].share, 0.25);
  const Sample paused = Feed(rates, 6, {{7, 600}});
  EXPECT_TRUE(paused.devices[0].paused);
  EXPECT_EQ(paused.users[0].share, 0.25);
  EXPECT_EQ(Feed(rates, 6, {{7, 600}}, "suspended").users[0].share, 0.0);
}

TEST(TopRates, StartAgainWhenTheClockOrTheTotalsFall) {
  Rates rates;
  Feed(rates, 5, {{7, 900}});
  EXPECT_EQ(Feed(rates, 1, {{7, 1000}}).devices[0].busy, Share());
  EXPECT_EQ(Feed(rates, 9, {{7, 10}}).devices[0].busy, Share());
  EXPECT_EQ(Feed(rates, 10, {{7, 1010}}).devices[0].busy, 0.5);
}

TEST(TopRates, EnginesCountByTheirCapacityAndTheBusiestIsTheDevices) {
  Rates rates;
  Sample sample;
  for (const uint64_t ms : {10, 11}) {
    accel::v1::Snapshot snapshot;
    snapshot.mutable_device()->mutable_health()->set_simulated_time_ns(ms * 1'000'000);
    accel::v1::ProcessList list;
    list.set_clock_ns(ms * 1'000'000);
    accel::v1::ProcessUsage& process = *list.add_processes();
    for (const auto& [name, capacity, us_each_ms] :
         {std::tuple("render", 1u, 250u), {"video", 2u, 1000u}}) {
      accel::v1::EngineUsage& engine = *snapshot.add_engines();
      engine.set_name(name);
      engine.set_capacity(capacity);
      engine.set_time_us(ms * us_each_ms);
      *process.add_engines() = engine;
    }
    process.set_time_us(ms * 1250);
    snapshot.add_uids()->add_time_us(ms * 1250);
    rates.Add(snapshot, {}, {}, sample = {}, list);
  }
  EXPECT_EQ(sample.devices[0].busy, 0.5);
  EXPECT_EQ(sample.devices[0].engines["render"], 0.25);
  EXPECT_DOUBLE_EQ(sample.users[0].share.value_or(0), 0.75);
  EXPECT_EQ(sample.processes[0].share, 0.75);
}

TEST(TopRates, AnEvictedUidsPastIsNotNewUse) {
  Rates rates;
  Feed(rates, 100, {{7, 90'000}});
  const Sample sample = Feed(rates, 101, {{INT32_MIN, 90'500}, {8, 1000}});
  EXPECT_EQ(sample.users[0].share, 0.25);
  EXPECT_EQ(sample.users[1].share, 0.5);
  EXPECT_EQ(sample.devices[0].busy, 0.75);
}

}  // namespace
}  // namespace accelstat::top
