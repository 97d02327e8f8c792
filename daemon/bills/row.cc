#include "daemon/bills/row.h"

namespace accelstat {

using accel::v1::HistoryRequest;
using accel::v1::HistoryRow;

std::span<const RowText> RowTexts() {
  using R = HistoryRow;
  static constexpr RowText kTexts[] = {
      {"user", &R::user, &R::clear_user},
      {"job_id", &R::job_id, &R::clear_job_id},
      {"name", &R::name, &R::clear_name},
      {"payer", &R::payer, &R::clear_payer, HistoryRequest::PAYER},
      {"group", &R::group, &R::clear_group, HistoryRequest::GROUP},
      {"account", &R::account, &R::clear_account, HistoryRequest::ACCOUNT},
      {"namespace", &R::namespace_name, &R::clear_namespace_name, HistoryRequest::NAMESPACE},
      {"host", &R::host, &R::clear_host, HistoryRequest::HOST},
      {"device", &R::device, &R::clear_device, HistoryRequest::DEVICE},
      {"model", &R::model, &R::clear_model}};
  return kTexts;
}

bool IsPer(const HistoryRequest& request, HistoryRequest::Per per) {
  if (std::ranges::count(request.per(), per) > 0) return true;
  if (per == HistoryRequest::JOB) return request.per_job();
  return per == HistoryRequest::UID &&
         (request.per().empty() || IsPer(request, HistoryRequest::JOB));
}

void SetFigures(const Sum& sum, HistoryRow& row) {
  const Amount& amount = sum.amount;
  row.set_time_us(amount.time_us);
  row.set_time_basis(static_cast<accel::v1::Bases::Basis>(sum.time_basis));
  if (sum.metered) row.set_energy_uj(amount.energy_uj);
  row.set_energy_partial(sum.metered && sum.unmetered);
  row.set_unheld_time_us(sum.unheld_time_us);
  row.set_first_unix_s(sum.first_unix_s);
  row.set_last_unix_s(sum.last_unix_s);
  if (amount.held_us == 0 && sum.unheld_time_us > 0) return;
  row.set_held_us(amount.held_us);
  row.set_held_share_us(amount.held_share_us);
  row.set_memory_mib_s(amount.memory_mib_s);
  row.set_peak_memory_bytes(amount.peak_memory_bytes);
}

Sum SumOfRow(const HistoryRow& row) {
  return {{row.time_us(), row.energy_uj(), row.held_us(), row.held_share_us(), row.memory_mib_s(),
           row.peak_memory_bytes()},
          static_cast<Basis>(row.time_basis()),
          row.has_energy_uj(),
          row.energy_partial() || (!row.has_energy_uj() && row.time_us() > 0),
          row.unheld_time_us(),
          row.first_unix_s(),
          row.last_unix_s()};
}

void AddRow(const HistoryRow& part, HistoryRow& total) {
  SetFigures(SumOfRow(total) += SumOfRow(part), total);
  total.set_holding(total.holding() || part.holding());
  if (part.has_cost()) total.set_cost(total.cost() + part.cost());
  if (part.has_co2_grams()) total.set_co2_grams(total.co2_grams() + part.co2_grams());
  total.set_of_any_uid(total.of_any_uid() || part.of_any_uid() || total.uid() != part.uid());
  if (total.job() != part.job()) total.clear_job();
  for (const RowText& text : RowTexts()) {
    if ((total.*text.get)() != (part.*text.get)()) (total.*text.clear)();
  }
}

std::optional<uint64_t> IdleUs(const HistoryRow& row) {
  if (!row.has_held_us() || row.time_basis() == accel::v1::Bases::UNKNOWN) return std::nullopt;
  return row.held_us() - std::min(row.held_us(), row.time_us() - row.unheld_time_us());
}

}  // namespace accelstat
