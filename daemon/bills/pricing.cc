#include "daemon/bills/pricing.h"

#include "proto/base/uid.h"

namespace accelstat {

int64_t Pricing::NextChange(int64_t unix_s) const {
  int64_t next = INT64_MAX;
  for (const auto& price : request_.prices().prices()) {
    if (price.since_unix_s() > unix_s) next = std::min(next, price.since_unix_s());
  }
  return next;
}

absl::Status Pricing::Price(int64_t unix_s, BillLine& line) {
  line.row.set_payer(PayerOf(line.row));
  if (!request_.has_prices() || line.row.job() == kIdleJob) return absl::OkStatus();
  const accel::v1::BilledDevice& device = *line.device;
  const auto [prices, is_new] = of_device_.try_emplace(&device);
  for (int i = 0; is_new && i < request_.prices().prices_size(); ++i) {
    if (PriceIsFor(request_.prices().prices(i), device))
      prices->second.push_back(&request_.prices().prices(i));
  }
  const auto found = std::ranges::find_if(
      prices->second, [unix_s](auto* one) { return one->since_unix_s() <= unix_s; });
  if (found == prices->second.end()) {
    return Error(absl::StatusCode::kFailedPrecondition,
                 "no price matches the usage of {} ({}) on {}; add a [[price]] for it",
                 device.name(), device.model(),
                 absl::FormatTime("%F at %R UTC", absl::FromUnixSeconds(line.sum.first_unix_s),
                                  absl::UTCTimeZone()));
  }
  const accel::v1::Prices::Price& price = **found;
  if (!CanPrice(line.sum, price)) {
    return Error(
        absl::StatusCode::kFailedPrecondition,
        "{} ({}) did not measure what its price charges for; give it a [[price]] with held_hour",
        device.name(), device.model());
  }
  line.cost = CostOf(line.sum, price);
  if (price.co2_grams_per_kwh() > 0 && line.sum.metered)
    line.row.set_co2_grams(static_cast<double>(line.row.energy_uj()) / 3.6e12 *
                           price.co2_grams_per_kwh());
  return absl::OkStatus();
}

std::string Pricing::PayerOf(const accel::v1::HistoryRow& row) const {
  if (row.uid() == kNobodyUid) return "";
  const auto& payers = request_.prices().payers();
  std::string uid = std::to_string(ShownUid(row.uid()));
  for (const std::string& user : {row.user(), uid}) {
    if (const auto payer = payers.find(user); payer != payers.end()) return payer->second;
  }
  for (const std::string& name : {row.account(), row.namespace_name(), row.user()}) {
    if (!name.empty()) return name;
  }
  return uid;
}

}  // namespace accelstat
