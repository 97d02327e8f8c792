// A price file. docs/guide/invoices.md describes it.
#pragma once

#include <absl/time/time.h>

#include "accel/v1/accel.pb.h"
#include "proto/base/status.h"

namespace accelstat {

struct PriceList {
  std::string currency, issuer;
  accel::v1::Prices prices;

  // Whether any price has that rate.
  bool Charges(uint64_t (accel::v1::Prices::Price::*rate)() const) const;
  // Of a count of the currency's smallest unit: "12.40".
  std::string Money(uint64_t coins) const;
};

// Its dates are in `zone`, unless they have an offset.
absl::StatusOr<PriceList> ReadPrices(const std::string& path, absl::TimeZone zone);

// `count` / 10^decimals, with every digit.
std::string Decimal(uint64_t count, uint32_t decimals);

}  // namespace accelstat
