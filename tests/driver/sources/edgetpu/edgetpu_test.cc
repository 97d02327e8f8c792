#include "driver/sources/edgetpu/edgetpu.h"

#include "driver/sources/edgetpu/usage_text.h"
#include "tests/driver/sources/read_device.h"

namespace accelstat {
namespace {

class EdgeTpu : public testing::Test {
 protected:
  static constexpr char kUsage[] = "sys/devices/platform/1a000000.rio/tpu_usage";

  Charged Read(const std::string& rows) {
    host_.Put(kUsage, ("uid: 100 200\n" + rows).substr(0, 4095));
    if (!device_) device_ = std::make_unique<ReadDevice>(host_, MakeEdgeTpuFinder);
    return device_->Read();
  }

  FakeHost host_;
  std::unique_ptr<ReadDevice> device_;
};

TEST_F(EdgeTpu, ChargesGrowthAndSurvivesAClear) {
  EXPECT_EQ(Read("7: 500 500\n"), Charged());
  EXPECT_EQ(device_->info.chip->name, "rio");
  EXPECT_EQ(Read("8: 1 2\n7: 500 540\n"), (Charged{{"7", 40}, {"8", 3}}));
  EXPECT_FALSE(device_->last.gap);
  // Only uid 7 shows the clear, but all of uid 8's time is new too.
  EXPECT_EQ(Read("8: 10 20\n7: 5 0\n"), (Charged{{"7", 5}, {"8", 30}}));
  EXPECT_TRUE(device_->last.gap);
  EXPECT_EQ(Read("8: 11 20\n"), (Charged{{"8", 31}}));
}

TEST_F(EdgeTpu, RowsAtAndBeyondTheCutAreChargedOnceWhenTheyShow) {
  const auto rows = [](int first, uint64_t time_us) {
    std::string text;
    for (int i = 0; i < 300; ++i)
      text += fmt::format("{}: 0 {}\n", 10'000 + (first + i) % 300, time_us);
    return text;
  };
  Read("");
  Charged sum;
  for (const auto& [first, time_us] :
       {std::pair(0, 1'000'000), {100, 1'000'001}, {200, 1'000'001}}) {
    for (const auto& [uid, more_us] : Read(rows(first, time_us))) sum[uid] += more_us;
    EXPECT_FALSE(device_->last.gap);
    EXPECT_THAT(device_->notes(), testing::HasSubstr("cuts tpu_usage at 4096 bytes"));
  }
  EXPECT_EQ(sum.size(), 300u);
  EXPECT_THAT(sum, testing::Each(testing::Pair(testing::_, 1'000'001)));
}

TEST_F(EdgeTpu, ABadTextChargesNothingAndNamesItsLine) {
  Read("7: 1 1\n");
  EXPECT_EQ(Read("7: 1 x\n"), Charged());
  EXPECT_THAT(device_->notes(), testing::HasSubstr("tpu_usage: line 2: 'x' is not a number"));
  EXPECT_EQ(Read("7: 1 18446744073709551615\n"), Charged());
  EXPECT_THAT(device_->notes(), testing::HasSubstr("line 2: it has a time of over ten years"));
  EXPECT_EQ(Read("7: 1 2\n"), (Charged{{"7", 1}}));
}

}  // namespace
}  // namespace accelstat
