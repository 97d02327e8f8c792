#include "driver/stated/stated_uses.h"

#include <random>

#include "tests/support/process.h"

namespace accelstat {
namespace {

constexpr uint64_t kStatedSecond = 1'000'000'000;

accel::v1::UseRequest UseOf(int32_t uid, double busy, uint64_t start_s, uint64_t length_s,
                            uint64_t bytes = 0) {
  accel::v1::UseRequest use;
  use.set_uid(uid);
  use.set_busy(busy);
  use.set_start_ns(start_s * kStatedSecond);
  use.set_duration_ns(length_s * kStatedSecond);
  use.set_memory_bytes(bytes);
  return use;
}

// The truth is worked out second by second, in floating point.
TEST(StatedUses, SumsAreTheStatedSharesHoweverTimeIsCut) {
  constexpr uint64_t kSeconds = 200;
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937_64 random(seed);
    std::vector<accel::v1::UseRequest> all;
    all.reserve(8);
    for (int32_t uid = 0; uid < 8; ++uid) {
      all.push_back(UseOf(uid, static_cast<double>(random() % 101) / 100, random() % 100,
                          1 + random() % 100));
    }
    std::map<int32_t, double> truth_us;
    for (uint64_t at_ns = 0; at_ns < kSeconds * kStatedSecond; at_ns += kStatedSecond) {
      const auto busy = [at_ns](const auto& use) {
        return at_ns - use.start_ns() < use.duration_ns() ? use.busy() : 0;
      };
      double asked = 0;
      for (const auto& use : all) asked += busy(use);
      for (const auto& use : all) truth_us[use.uid()] += 1e6 * busy(use) / std::max(asked, 1.0);
    }
    const auto sums = [&](uint64_t longest_step_ns) {
      StatedUses uses;
      for (const auto& use : all) Must(uses.Add(use));
      std::map<int32_t, uint64_t> time_us;
      while (uses.now_ns() < uses.end_ns()) {
        Report report{.condition = {uses.now_ns() + 1 + random() % longest_step_ns}};
        uses.Pass(report);
        for (const Usage& usage : report.usage) time_us[usage.account.uid] += usage.amount.time_us;
      }
      return time_us;
    };
    auto in_long_steps = sums(1000 * kStatedSecond);
    EXPECT_EQ(sums(kStatedSecond), in_long_steps) << seed;
    for (const auto& [uid, us] : truth_us) {
      EXPECT_NEAR(static_cast<double>(in_long_steps[uid]), us, 0.52) << seed;
    }
  }
}

TEST(StatedUses, MemoryMustFitAtEveryMomentAndAnEndFreesIt) {
  StatedUses uses;
  uses.set_memory_bytes(100);
  const uint64_t later = Must(uses.Add(UseOf(1, 0, 10, 10, 60))).id();
  Must(uses.Add(UseOf(2, 0, 0, 10, 100)));
  EXPECT_THAT(ErrorOf(uses.Add(UseOf(3, 0, 15, 10, 41))), testing::HasSubstr("40 of 100 are free"));
  Must(uses.End(later));
  EXPECT_EQ(uses.end_ns(), 10 * kStatedSecond);
  Must(uses.Add(UseOf(3, 0, 15, 10, 100)));
  EXPECT_EQ(uses.end_ns(), 25 * kStatedSecond);
}

}  // namespace
}  // namespace accelstat
