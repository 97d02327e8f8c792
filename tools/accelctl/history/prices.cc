#include "tools/accelctl/history/prices.h"

#include <absl/strings/ascii.h>

#include <cmath>

#include "daemon/bills/money.h"
#include "firmware-sim/workload/toml_table.h"
#include "proto/base/cli/moment.h"
#include "proto/base/file.h"
#include "proto/base/uid.h"
#include "tools/accelctl/command.h"

namespace accelstat {
namespace {

constexpr size_t kMostPriceFileBytes = 512 << 10;

// ISO 4217's minor units, where they are not hundredths.
uint32_t DecimalsOf(std::string_view currency) {
  const auto is_in = [currency](std::string_view codes) {
    return codes.find(currency) != codes.npos;
  };
  if (is_in("BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF")) return 0;
  return is_in("BHD IQD JOD KWD LYD OMR TND") ? 3 : 2;
}

// Below the highest price, no two numbers of six decimals have the same double. So this is exact.
uint64_t ReadMillionths(TomlTable& table, std::string_view key) {
  const double value = table.Real(key, 0, static_cast<double>(kHighestPrice) / 1e6).value_or(0);
  const auto millionths = static_cast<uint64_t>(std::llround(value * 1e6));
  if (static_cast<double>(millionths) / 1e6 != value)
    table.Fail(key, "a price has at most 6 decimals");
  return millionths;
}

void AddPrice(TomlTable& table, double co2, absl::TimeZone zone, accel::v1::Prices& prices) {
  table.AllowOnly({"device", "since", "held_hour", "busy_hour", "kwh", "co2_grams_per_kwh"});
  if (!table.Has("busy_hour") && !table.Has("kwh")) table.Require("held_hour", "2.40");
  accel::v1::Prices::Price price;
  price.set_device(table.String("device").value_or(""));
  if (const std::optional<std::string> date = table.Date("since")) {
    const absl::StatusOr<int64_t> since = ParseMoment(*date, 0, zone);
    if (!since.ok() || date->find('-') != 4)
      table.Fail("since", "expected a date from 1970 on, such as 2026-01-01");
    if (since.value_or(0) % kQuarterSeconds != 0)
      table.Fail("since", "a price begins on a quarter of an hour, as old usage is stored");
    price.set_since_unix_s(since.value_or(0));
  }
  price.set_held_hour(ReadMillionths(table, "held_hour"));
  price.set_busy_hour(ReadMillionths(table, "busy_hour"));
  price.set_kwh(ReadMillionths(table, "kwh"));
  price.set_co2_grams_per_kwh(table.Real("co2_grams_per_kwh", 0, 10'000).value_or(co2));
  for (const auto& earlier : prices.prices()) {
    const bool same_devices = earlier.device().empty() || earlier.device() == "*" ||
                              Lower(earlier.device()) == Lower(price.device());
    if (same_devices && earlier.since_unix_s() <= price.since_unix_s()) {
      table.Fail("price",
                 "it can never count, since an earlier one matches first; put the later date and "
                 "the narrower device first");
    }
  }
  *prices.add_prices() = std::move(price);
}

// By uid too, for usage from before names were recorded. A user who has left is known by name
// alone.
void AddPayers(TomlTable& table, accel::v1::Prices& prices) {
  for (const std::string_view key : table.Keys()) {
    const std::string user(key), payer = Printable(table.Word(key).value_or(""));
    (*prices.mutable_payers())[user] = payer;
    if (const absl::StatusOr<int32_t> uid = ParseUid(user); uid.ok())
      prices.mutable_payers()->insert({std::to_string(ShownUid(*uid)), payer});
  }
}

}  // namespace

std::string Decimal(uint64_t count, uint32_t decimals) {
  std::string digits = fmt::format("{:0{}}", count, decimals + 1);
  return decimals == 0 ? digits : digits.insert(digits.size() - decimals, ".");
}

bool PriceList::Charges(uint64_t (accel::v1::Prices::Price::*rate)() const) const {
  return std::ranges::any_of(prices.prices(), rate);
}

std::string PriceList::Money(uint64_t coins) const { return Decimal(coins, prices.decimals()); }

absl::StatusOr<PriceList> ReadPrices(const std::string& path, absl::TimeZone zone) {
  ACCEL_ASSIGN(const std::string bytes, ReadFile(path, kMostPriceFileBytes));
  ACCEL_ASSIGN(const toml::table parsed, ParseToml(bytes, path, 2 * size_t{kMostPrices}));
  absl::Status status;
  TomlTable file(parsed, path, status);
  if (file.Integer<int>("version", 1, INT32_MAX).value_or(1) > 1)
    file.Fail("version", "this release reads only version 1");
  file.AllowOnly({"version", "currency", "issuer", "co2_grams_per_kwh", "price", "payers"});
  file.Require("currency", "\"EUR\"");
  PriceList list{absl::AsciiStrToUpper(file.String("currency").value_or("")),
                 Printable(file.String("issuer").value_or(""))};
  if (list.currency.size() != 3 || !std::ranges::all_of(list.currency, absl::ascii_isupper))
    file.Fail("currency", "expected a code of three letters, such as \"EUR\"");
  list.prices.set_decimals(DecimalsOf(list.currency));
  const double co2 = file.Real("co2_grams_per_kwh", 0, 10'000).value_or(0);
  for (TomlTable& price : file.Tables("price", kMostPrices))
    AddPrice(price, co2, zone, list.prices);
  if (list.prices.prices().empty()) file.Fail("price", "there is no [[price]] section");
  if (std::optional<TomlTable> payers = file.Table("payers")) AddPayers(*payers, list.prices);
  ACCEL_TRY(status);
  ACCEL_TRY(At(Printable(path), CheckPrices(list.prices)));
  return list;
}

}  // namespace accelstat
