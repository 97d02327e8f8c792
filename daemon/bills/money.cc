#include "daemon/bills/money.h"

#include <fnmatch.h>

namespace accelstat {
namespace {

// The unit is a millionth of the currency a kWh, for a microjoule.
constexpr uint64_t kUjPerKwh = 3'600'000'000'000, kUsPerHour = 3'600'000'000;

}  // namespace

absl::Status CheckPrices(const accel::v1::Prices& prices) {
  if (prices.prices_size() > kMostPrices || prices.payers_size() > kMostPayers ||
      prices.decimals() > kPriceDecimals) {
    return Invalid("the limits are {} prices, {} payers and {} decimals", kMostPrices, kMostPayers,
                   kPriceDecimals);
  }
  for (const auto& price : prices.prices()) {
    if (std::max({price.held_hour(), price.busy_hour(), price.kwh()}) > kHighestPrice)
      return Invalid("a price is above the limit of {} millionths", kHighestPrice);
    if (price.device().size() > kMaxJobBytes)
      return Invalid("a pattern for devices has at most {} bytes", kMaxJobBytes);
  }
  for (const auto& [user, payer] : prices.payers()) {
    if (payer.size() > kMaxJobBytes)
      return Invalid("a payer's name has at most {} bytes", kMaxJobBytes);
  }
  return absl::OkStatus();
}

bool PriceIsFor(const accel::v1::Prices::Price& price, const accel::v1::BilledDevice& device) {
  const auto matches = [&price](const std::string& text) {
    return fnmatch(price.device().c_str(), text.c_str(), FNM_CASEFOLD) == 0;
  };
  // In a bill of many hosts, a device's name is HOST/ID.
  const bool has_host = device.name().starts_with(device.host() + "/");
  return price.device().empty() || matches(device.model()) || matches(device.name()) ||
         (has_host && matches(device.name().substr(device.host().size() + 1)));
}

bool CanPrice(const Sum& sum, const accel::v1::Prices::Price& price) {
  const bool knows_time = sum.time_basis != Basis::kUnknown || sum.amount.time_us > 0;
  if (price.held_hour() > 0 || (price.busy_hour() > 0 && knows_time)) return true;
  if (price.kwh() == 0) return price.busy_hour() == 0;
  return sum.metered || (knows_time && sum.amount.time_us == 0);
}

ExactCost CostOf(const Sum& sum, const accel::v1::Prices::Price& price) {
  const ExactCost by_time =
      ExactCost{sum.amount.held_share_us + sum.unheld_time_us} * price.held_hour() +
      ExactCost{sum.amount.time_us} * price.busy_hour();
  return by_time * (kUjPerKwh / kUsPerHour) + ExactCost{sum.amount.energy_uj} * price.kwh();
}

uint64_t InMillionths(ExactCost cost) {
  return static_cast<uint64_t>(std::min<ExactCost>(cost / kUjPerKwh, UINT64_MAX));
}

Rounding::Rounding(uint32_t decimals) : coin_(kUjPerKwh) {
  for (uint32_t place = decimals; place < kPriceDecimals; ++place) coin_ *= 10;
  total_ = coin_ / 2;
}

uint64_t Rounding::Next(ExactCost cost) {
  const ExactCost before = std::exchange(total_, total_ + cost);
  return static_cast<uint64_t>(total_ / coin_ - before / coin_);
}

}  // namespace accelstat
