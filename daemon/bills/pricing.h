#pragma once

#include <absl/container/flat_hash_map.h>

#include "daemon/bills/books.h"

namespace accelstat {

// Gives the lines of a bill their payers and their costs.
class Pricing {
 public:
  // The request must outlive it.
  explicit Pricing(const accel::v1::HistoryRequest& request) : request_(request) {}

  // The first moment after this one at which a price begins, or INT64_MAX.
  int64_t NextChange(int64_t unix_s) const;
  // By the prices of that moment.
  absl::Status Price(int64_t unix_s, BillLine& line);

 private:
  std::string PayerOf(const accel::v1::HistoryRow& row) const;

  const accel::v1::HistoryRequest& request_;
  absl::flat_hash_map<const accel::v1::BilledDevice*, std::vector<const accel::v1::Prices::Price*>>
      of_device_;
};

}  // namespace accelstat
