// A chip's latency: its estimate, the same timing live, and coral's beside a real one.
#include "firmware-sim/model/latency.h"

#include <rapidcheck/gtest.h>

#include "proto/base/text.h"
#include "tests/firmware-sim/device/bench.h"

namespace accelstat {
namespace {

const Chip& Coral() { return *Must(FindChip("coral")); }

Latency LatencyOn(const Chip& chip, const Network& network) {
  const ArrayResult array = Must(SimulateArray(network, ArrayOf(chip), FoldModel::kScaleSim));
  return EstimateLatency(chip, network, ArrayOf(chip), array);
}
Latency OnCoral(const Network& network) { return LatencyOn(Coral(), network); }

Layer Product(uint64_t m, uint64_t n, uint64_t k, uint64_t repeats = 1, uint64_t weight_sets = 1) {
  return {"product", m, n, k, m, m * k * repeats, repeats, weight_sets};
}

// 4.4 MB of weights, which take 10 ms on the link. 44,000 bytes in and 6,800 out take 0.1 ms each.
Network Medium() { return {"medium", {Product(10, 2200, 2000)}, {}, 44'000, 6'800}; }

TEST(HostLink, AWarmInferenceIsOverheadInputComputeAndOutput) {
  const Latency latency = OnCoral(Medium());
  // 35 x 32 folds of 64 + 64 + 64 + 10 - 2 cycles, less one, at 2 ns each.
  EXPECT_EQ(latency.all.compute_ns, 447'998u);
  EXPECT_EQ(latency.all.wait_ns[kFilter], 0u);
  EXPECT_EQ(latency.total_ns(), 560'000u + 100'000 + 447'998 + 100'000);
  EXPECT_EQ(latency.cache_fill_ns, 10 * kMs);
}

TEST(HostLink, WeightsPastTheCacheStreamBesideTheComputing) {
  // The second layer has 2.4 MB of its 4.6 in the cache. The third computes for longer than its
  // 4,096 bytes take.
  const Latency latency =
      OnCoral({"large", {Product(10, 2200, 2000), Product(10, 2300, 2000), Product(9000, 64, 64)}});
  EXPECT_EQ(latency.all.weights.cached_bytes, 6'800'000u);
  EXPECT_EQ(latency.all.weights.streamed_bytes, 2'204'096u);
  EXPECT_EQ(latency.layers[1].compute_ns + latency.layers[1].wait_ns[kFilter], 5 * kMs);
  EXPECT_EQ(latency.layers[2].wait_ns[kFilter], 0u);
}

TEST(HostLink, StepsStreamTheirWeightsAgainButGroupsAndHeadsDoNot) {
  const auto streamed = [](const Layer& layer) {
    return SplitWeights(layer, 70, 100).streamed_bytes;
  };
  EXPECT_EQ(streamed(Product(1, 10, 10, 5, 1)), 5 * 70u);
  EXPECT_EQ(streamed(Product(1, 10, 10, 5, 5)), 470u);
  EXPECT_EQ(streamed(Product(1, 10, 10, 5, 0)), 0u);
}

TEST(HostLink, ItMatchesTheLatenciesMeasuredOnARealCoral) {
  SKIP_WITHOUT_SHARED_DATA();
  const std::string table = Slurp(SharedPath("coral/measured.csv"));
  std::vector<double> errors;
  for (const std::string_view line : Split(table, '\n')) {
    const std::vector<std::string_view> cells = Split(Trim(line), ',');
    if (cells.size() < 5 || cells[1] != "fit") continue;
    const NetworkOptions traffic{.input_bytes = std::stoul(std::string(cells[3])),
                                 .output_bytes = std::stoul(std::string(cells[4]))};
    const Network network =
        Must(LoadNetwork(fmt::format("{}.csv", cells[0]), SharedPath("coral"), traffic));
    const double ms = static_cast<double>(OnCoral(network).total_ns()) / 1e6;
    errors.push_back(std::abs(ms / std::stod(std::string(cells[2])) - 1));
  }
  ASSERT_EQ(errors.size(), 12u);
  std::ranges::sort(errors);
  EXPECT_LE((errors[5] + errors[6]) / 2, 0.05);
  EXPECT_LE(errors.back(), 0.12);
}

class LiveCoral {
 public:
  // A client's job, from submission to its end.
  struct Ran {
    SimTime latency = 0;
    uint64_t cycles = 0;
  };
  Ran Run(const Network& network, int32_t uid = 1) {
    Ran ran;
    const auto job = std::make_shared<Job>(Job{.uid = uid,
                                               .network = std::make_shared<Network>(network),
                                               .weights_id = static_cast<uint64_t>(uid),
                                               .from_client = true});
    job->on_end = [&](const Job& ended) {
      ran = {bench_.sim().engine().now() - ended.arrived, ended.cycles};
    };
    bench_.sim().scheduler().Submit(job);
    bench_.RunTo();  // Until the chip has suspended.
    return ran;
  }
  const TestBench& bench() const { return bench_; }

 private:
  TestBench bench_{Coral(), {}};
};

TEST(HostLink, AnotherNetworkTakesTheWholeCacheButSleepDoesNot) {
  constexpr double kWarm = 1'207'998, kCold = kWarm + 10e6;
  const Network tiny{"tiny", {Product(1, 1, 1)}};
  LiveCoral coral;
  const auto latency = [&] { return static_cast<double>(coral.Run(Medium()).latency); };
  EXPECT_NEAR(latency(), kCold, 10);
  EXPECT_NEAR(latency(), kWarm, 10);
  coral.Run(tiny, 2);
  EXPECT_NEAR(latency(), kCold, 10);
  EXPECT_EQ(coral.bench()["param_cache_hit_count"], 1u);
  EXPECT_EQ(coral.bench()["param_cache_miss_count"], 3u);
}

TEST(HostLink, TenantsThatTakeTurnsLoadTheirWeightsEveryTime) {
  const auto misses = [](const std::vector<int32_t>& uids) {
    Scenario scenario;
    for (const int32_t uid : uids) {
      scenario.tenants.push_back({.uid = uid,
                                  .network = std::make_shared<Network>(Medium()),
                                  .every_ns = 50 * kMs,
                                  .count = 10});
    }
    return TestBench(Coral(), scenario).RunTo()["param_cache_miss_count"];
  };
  EXPECT_EQ(misses({1}), 1u);
  EXPECT_EQ(misses({1, 2}), 20u);
}

TEST(HostLink, AClientPaysForHoldingTheLinkWithItsInputButNotForWeights) {
  LiveCoral coral;
  // 44 MB of weights in 11,008 folds of 191 cycles.
  EXPECT_EQ(coral.Run({"weights", {Product(1, 4096, 11'008)}}).cycles, 11'008u * 191 - 1);
  // A second of input, at 500 MHz.
  const auto cycles = coral.Run({"input", {Product(1, 1, 1)}, {}, 440'000'000, 1}).cycles;
  EXPECT_NEAR(static_cast<double>(cycles), 500e6, 1e4);
}

TEST(HostLink, TheDefaultScenarioLeavesRoomForAClient) {
  EXPECT_EQ(Shell("timeout 60 accelctl exec --no-mount --chip coral --speed 0 -- "
                  "accelctl run mobilenet --count 5 --step")
                .status,
            0);
}

TEST(HostLink, ItNeverThrottles) {
  LiveCoral coral;
  coral.Run({"two seconds", {Product(1'000'000, 64, 64'000)}});
  EXPECT_EQ(coral.bench()["tpu_throttle_stall_count"], 0u);
}

RC_GTEST_PROP(HostLink, LiveJobsTakeWhatTheEstimateSays, ()) {
  const auto size = [](uint64_t most) { return *rc::gen::inRange<uint64_t>(1, most + 1); };
  Network network{"random", {}, {}, size(1'000'000), size(100'000)};
  for (uint64_t layers = size(6); layers > 0; --layers) {
    const uint64_t repeats = size(4), kinds[] = {0, 1, repeats};
    network.layers.push_back(
        Product(size(2000), size(3000), size(3000), repeats, kinds[size(3) - 1]));
  }
  const Latency estimate = OnCoral(network);
  LiveCoral coral;
  for (const uint64_t expected :
       {estimate.total_ns() + estimate.cache_fill_ns, estimate.total_ns()}) {
    // Each piece of a transfer is rounded up to a nanosecond.
    const SimTime latency = coral.Run(network).latency;
    RC_ASSERT(latency >= expected && latency <= expected + 100);
  }
}

// The latency of the last of some inferences in a row, at the top clock.
double LastInARow(const Chip& chip, const Network& network, uint64_t count) {
  TestBench bench(chip, {.device = {.frequency_khz = chip.frequencies_khz.back()}});
  SimTime latency = 0;
  const std::function<void()> submit = [&] {
    const auto job = std::make_shared<Job>(Job{.uid = 1,
                                               .network = std::make_shared<Network>(network),
                                               .weights_id = 1,
                                               .from_client = true});
    job->on_end = [&](const Job& ended) {
      latency = bench.sim().engine().now() - ended.arrived;
      if (--count > 0) submit();
    };
    bench.sim().scheduler().Submit(job);
  };
  submit();
  bench.RunTo();
  return static_cast<double>(latency);
}

TEST(ChipLatency, WeightsThatOutgrowTheCacheAreLoadedBeforeTheirLayer) {
  const Latency latency =
      LatencyOn(Janeiro(), {"decode", {Product(1, 4096, 4096), Product(1, 14'336, 4096)}});
  EXPECT_EQ(latency.all.wait_ns[kFilter], (4096u + 14'336) * 4096 / 16);  // 16 bytes a nanosecond.
  EXPECT_EQ(latency.all.bound, kFilter);
}

TEST(ChipLatency, ALongInferenceThrottles) {
  const Network network{"prefill", {Product(4096, 4096, 512, 1000)}};
  const Latency latency = LatencyOn(Janeiro(), network);
  EXPECT_GT(latency.throttled_ns, latency.all.compute_ns / 10);
  EXPECT_NEAR(LastInARow(Janeiro(), network, 3) / static_cast<double>(latency.total_ns()), 1, 0.03);
}

RC_GTEST_PROP(ChipLatency, AWarmJobOnAChipWithDramTakesWhatTheEstimateSays, ()) {
  const auto size = [](uint64_t most) { return *rc::gen::inRange<uint64_t>(1, most + 1); };
  const auto flag = [&] { return static_cast<uint8_t>(size(2) - 1); };
  Chip chip = flag() != 0 ? Janeiro() : Rio();
  chip.dma_mb_per_s = 100 * size(160);
  chip.cache_bytes = size(8 << 20);
  Network network{"random"};
  for (uint64_t layers = size(6); layers > 0; --layers) {
    Layer& layer =
        network.layers.emplace_back(Product(size(2000), size(2000), size(2000), size(2)));
    layer.placement = {static_cast<uint8_t>(size(8)), flag(), flag()};
  }
  const double ratio =
      LastInARow(chip, network, 3) / static_cast<double>(LatencyOn(chip, network).total_ns());
  RC_ASSERT(ratio > 0.999 && ratio < 1.001);
}

}  // namespace
}  // namespace accelstat
