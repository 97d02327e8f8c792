// NVML's estimate of time, on mock_nvml/ and a clock of the test's own.
#include "driver/sources/nvml/sample_tally.h"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <deque>

#include "tests/e2e/harness/harness.h"
#include "tests/support/fake_host.h"

namespace accelstat {
namespace {

// Process 100 is alone on a GPU that takes five samples a second, and keeps fifty.
class NvmlTime : public testing::Test {
 protected:
  static constexpr uint64_t kSecondUs = 1'000'000, kDayUs = 86'400 * kSecondUs;

  NvmlTime() {
    setenv("MOCK_NVML", mock_.c_str(), 1);
    EXPECT_NE(dlopen(ProgramPath("../mock-nvml/libnvidia-ml.so.1").c_str(), RTLD_NOW), nullptr);
    for (const auto& [name, text] : {std::pair("init", ""),
                                     {"count", "1"},
                                     {"0/serial", "1"},
                                     {"0/compute", "100 1"},
                                     {"0/ring", ""}}) {
      Set(name, text);
    }
    host_.AddProcess(100, 1001);
    Restart();
  }

  void Set(const std::string& name, const std::string& text) const {
    host_.Put(mock_ + "/" + name, text);
  }
  void Restart() { tally_ = std::make_unique<nvml::SampleTally>(Procfs(host_.procfs())); }

  void Pass(int samples, int percent) {
    for (int i = 0; i < samples; ++i) {
      for (uint64_t* clock_us : {&boot_us_, &unix_us_}) *clock_us += kSecondUs / 5;
      ring_.push_back(fmt::format("{} {} {}", percent > 0 ? 100 : 0, unix_us_, percent));
      if (ring_.size() > 50) ring_.pop_front();
    }
    Set("0/ring", fmt::format("{}", fmt::join(ring_, " ")));
  }

  // The seconds that it charges.
  double Read() {
    const nvml::Library library = Must(nvml::Library::Load());
    last_ = {};
    const nvml::Visit visit{library, Must(library.Find("GPU-00000001")), boot_us_ * 1000, unix_us_};
    EXPECT_TRUE(tally_->Charge(visit, state_.charged_to_ns() == 0, state_, last_).ok());
    return last_.usage.empty() ? 0 : static_cast<double>(last_.usage[0].amount.time_us) / 1e6;
  }

  void Idle(int seconds) {
    for (int i = 0; i < seconds; ++i) {
      Pass(5, 0);
      EXPECT_EQ(Read(), 0);
    }
  }

  FakeHost host_;
  std::string mock_ = host_.sysfs() + "/../nvml";
  uint64_t boot_us_ = 30 * kDayUs, unix_us_ = 20'000 * kDayUs;
  std::deque<std::string> ring_;
  std::unique_ptr<nvml::SampleTally> tally_;
  nvml::State state_;
  Report last_;
};

TEST_F(NvmlTime, ABurstAfterAPauseCostsItsOwnLength) {
  Read();
  for (const bool each_sample : {false, true}) {
    if (each_sample) Set("each_sample", "");
    for (const int pause : {1, 4, 20}) {
      Idle(pause);
      Pass(3, 100);
      Pass(2, 0);
      EXPECT_NEAR(Read(), 0.6, 0.02) << pause << " " << each_sample;
    }
  }
}

TEST_F(NvmlTime, AShortDowntimeIsToldByTheSamples) {
  Set("0/accounting/100", fmt::format("50 {}", unix_us_ - 10 * kDayUs));
  Read();
  Idle(30);
  Set("0/accounting/100", fmt::format("51 {}", unix_us_ - 10 * kDayUs));
  Pass(10, 100);
  Restart();
  EXPECT_NEAR(Read(), 2, 0.05);
  EXPECT_FALSE(last_.gap);
}

TEST_F(NvmlTime, AccountingGivesALongDowntimeOnce) {
  const uint64_t start_us = unix_us_ - 40 * kSecondUs;
  Set("0/accounting/100", fmt::format("25 {}", start_us));
  EXPECT_EQ(Read(), 0);
  // 10 s of its first 40, and then all of 60.
  Pass(300, 100);
  Set("0/accounting/100", fmt::format("70 {}", start_us));
  Restart();
  EXPECT_DOUBLE_EQ(Read(), 60);
  Pass(500, 0);
  Set("0/accounting/100", fmt::format("35 {}", start_us));
  Restart();
  EXPECT_EQ(Read(), 0);
  EXPECT_FALSE(last_.gap);
}

TEST_F(NvmlTime, TheRoundingOfALongLifeIsNotCharged) {
  const uint64_t start_us = unix_us_ - 10 * kDayUs;
  Set("0/accounting/100", fmt::format("49 {}", start_us));
  Read();
  Pass(300, 50);
  Set("0/accounting/100", fmt::format("50 {}", start_us));
  Restart();
  EXPECT_DOUBLE_EQ(Read(), 30);
}

TEST_F(NvmlTime, WithoutAccountingALongDowntimeIsAGap) {
  Read();
  Pass(300, 100);
  Restart();
  EXPECT_DOUBLE_EQ(Read(), 10);
  EXPECT_TRUE(last_.gap);
}

TEST_F(NvmlTime, ItGoesOnAfterTheClockIsSetBack) {
  Pass(5, 100);
  Read();
  unix_us_ -= 3600 * kSecondUs;
  Idle(10);
  Pass(5, 80);
  EXPECT_DOUBLE_EQ(Read(), 0.8);
  Pass(5, 40);
  EXPECT_DOUBLE_EQ(Read(), 0.4);
}

}  // namespace
}  // namespace accelstat
