// Costs are whole numbers of a unit so small that any price times any usage is one. So they add up
// exactly, in any order, and are rounded only when they are shown.
#pragma once

#include "accel/v1/accel.pb.h"
#include "daemon/store/bookings.h"

namespace accelstat {

using ExactCost = __uint128_t;

inline constexpr int kMostPrices = 1024, kMostPayers = 20'000;
inline constexpr uint32_t kPriceDecimals = 6;
inline constexpr uint64_t kHighestPrice = 1'000'000'000'000'000;  // In millionths.

absl::Status CheckPrices(const accel::v1::Prices& prices);
bool PriceIsFor(const accel::v1::Prices::Price& price, const accel::v1::BilledDevice& device);
// False if the usage would be free only because nothing that the price charges for was measured.
bool CanPrice(const Sum& sum, const accel::v1::Prices::Price& price);
// Usage from before the time held was recorded counts as held while it was busy.
ExactCost CostOf(const Sum& sum, const accel::v1::Prices::Price& price);
uint64_t InMillionths(ExactCost cost);

// Rounds the running total half up, and gives each line the step. So lines add up to the rounded
// total, and each is less than one coin from its exact cost.
class Rounding {
 public:
  explicit Rounding(uint32_t decimals);
  uint64_t Next(ExactCost cost);

 private:
  ExactCost coin_, total_;
};

}  // namespace accelstat
