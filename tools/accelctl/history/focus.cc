// A report in FOCUS 1.2 (https://focus.finops.org), which FinOps tools import.
#include "daemon/bills/calendar.h"
#include "daemon/bills/row.h"
#include "proto/base/cli/moment.h"
#include "tools/accelctl/history/report_text.h"
#include "tools/accelctl/print_json.h"

namespace accelstat {
namespace {

using accel::v1::HistoryRow;

class FocusReport final : public ReportPrinter {
 public:
  using ReportPrinter::ReportPrinter;

  void Begin(const accel::v1::History&) override { Print({}, &Table::Cells::value_type::first); }
  void Add(const HistoryRow& row) override { Print(row, &Table::Cells::value_type::second); }

 private:
  // A row has one quantity, so it is of the first thing that the prices charge for.
  std::pair<double, const char*> Quantity(const HistoryRow& row) const {
    using Price = accel::v1::Prices::Price;
    if (list_.Charges(&Price::held_hour))
      return {static_cast<double>(row.held_share_us() + row.unheld_time_us()) / 3.6e9, "GPU-Hours"};
    if (list_.Charges(&Price::busy_hour))
      return {static_cast<double>(row.time_us()) / 3.6e9, "GPU-Hours"};
    return {static_cast<double>(row.energy_uj()) / 3.6e12, "kWh"};
  }

  // An empty cell is FOCUS's null.
  void Print(const HistoryRow& row, std::string Table::Cells::value_type::*part) const {
    const auto text = [](std::string_view value) { return value.empty() ? "" : CsvText(value); };
    const auto number = [](double value) { return fmt::format("{:.9f}", value); };
    const Period month =
        PeriodAt(row.start_unix_s(), accel::v1::HistoryRequest::MONTH, query_.zone().rules);
    const auto [quantity, unit] = Quantity(row);
    const std::string cost = list_.Money(row.cost());
    const std::string payer = text(row.payer().empty() ? row.job() : row.payer());
    const std::string issuer = text(list_.issuer.empty() ? row.host() : list_.issuer);
    JsonValue tags = JsonValue::object();
    for (const RowText& tag : RowTexts()) {
      if (!(row.*tag.get)().empty()) tags[tag.name] = (row.*tag.get)();
    }
    if (!row.job().empty()) tags["job"] = row.job();
    const Table::Cells cells = {
        {"BilledCost", cost},
        {"EffectiveCost", cost},
        {"ListCost", cost},
        {"ContractedCost", cost},
        {"BillingCurrency", list_.currency},
        {"BillingPeriodStart", FormatMoment(month.start)},
        {"BillingPeriodEnd", FormatMoment(month.end)},
        {"ChargePeriodStart", FormatMoment(row.start_unix_s())},
        {"ChargePeriodEnd", FormatMoment(row.start_unix_s() + row.seconds())},
        {"BillingAccountId", payer},
        {"BillingAccountName", payer},
        {"ChargeCategory", "Usage"},
        {"ChargeClass", ""},
        {"ChargeDescription",
         text(fmt::format("Use of {}{}", row.model().empty() ? "accelerators" : row.model(),
                          TimeBasis(row) == "simulated" ? " (simulated)" : ""))},
        {"PricingQuantity", number(quantity)},
        {"PricingUnit", unit},
        {"ProviderName", issuer},
        {"PublisherName", issuer},
        {"InvoiceIssuerName", issuer},
        {"ServiceCategory", "Compute"},
        {"ServiceName", "Accelerators"},
        {"ConsumedQuantity", number(quantity)},
        {"ConsumedUnit", unit},
        {"ResourceId", text(row.device())},
        {"SubAccountId", row.uid() == kNobodyUid ? "" : text(UserOrUid(row))},
        {"Tags", text(JsonText(tags))},
        {"x_HeldShareHours",
         row.has_held_us() ? number(static_cast<double>(row.held_share_us()) / 3.6e9) : ""},
        {"x_BusyHours", number(static_cast<double>(row.time_us()) / 3.6e9)},
        {"x_EnergyKwh",
         row.has_energy_uj() ? number(static_cast<double>(row.energy_uj()) / 3.6e12) : ""},
        {"x_TimeBasis", std::string(TimeBasis(row))}};
    fmt::print("{}\n", JoinEach(cells, ",", [part](const auto& cell) { return cell.*part; }));
  }

  const PriceList list_ = query_.prices().value_or(PriceList());
};

}  // namespace

std::unique_ptr<ReportPrinter> FocusPrinter(const HistoryQuery& query,
                                            const accel::v1::HistoryRequest& request) {
  return std::make_unique<FocusReport>(query, request);
}

}  // namespace accelstat
